(** The theorem for any two zones, and what it says of each readout. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States Regular Necessity Sufficiency.

Lemma always_right_at_depth l c Z P x k :
  always_right l c Z P -> depth x = Some k -> x <> [] -> zone_at Z P k (state c x).
Proof.
  intros right D H; apply (right_at_depth l c Z P (length x)); [intros y ? _; auto | easy |].
  destruct x; [easy | simpl; lia].
Qed.

Lemma always_right_is_counting l c Z P : zones Z P -> always_right l c Z P -> counting c.
Proof.
  intros ZP right; assert (reg : regular l c Z P) by (apply forced_regular; [|intros x ? _]; auto).
  apply separating_is_counting; try apply reg.
  intros x n D H; apply (regular_order ZP reg).
  - exact (always_right_at_depth _ _ _ _ x 0 right D H).
  - now apply (always_right_at_depth _ _ _ _ (Open :: nest n) 1 right (depth_nest n 1)).
Qed.

Lemma always_right_iff l c Z P : zones Z P ->
  always_right l c Z P <-> counting c /\ Z 0 /\ forall h, a c <= h -> P h.
Proof.
  intros ZP; split.
  - intros right; pose proof (always_right_is_counting _ _ _ _ ZP right) as cics.
    assert (at_depth : forall x k, depth x = Some k -> x <> [] -> zone_at Z P k (a c * INR k)).
    { intros x k D H; replace (INR k) with (INR (count x)) by (f_equal; now apply depth_is_count).
      rewrite <- (state_is_scaled_count c cics x); eapply always_right_at_depth; eauto. }
    split; [easy | split].
    + rewrite <- (Rmult_0_r (a c)); now apply (at_depth [Open; Close] 0%nat).
    + intros h H; destruct (multiples_unbounded (a c) h) as [n Hn]; [apply cics|].
      destruct ZP as (_ & HP & _); apply (HP (a c * INR 1) h (a c * INR (S n))).
      * now apply (at_depth [Open] 1%nat).
      * apply (at_depth (opens (S n)) (S n)); [now rewrite depth_opens, Nat.add_0_r | easy].
      * change (INR 1) with 1; lra.
  - intros (cics & zero & above) x _; unfold right_on; rewrite state_is_scaled_count by easy.
    destruct (count x) as [|k]; [simpl; now rewrite Rmult_0_r|].
    apply above; rewrite S_INR; pose proof (pos_INR k); destruct cics as (_ & Ha & _); nra.
Qed.

(** The form in which a readout is met: [agrees k h] says that state [h] gives the right outputs for count [k]. *)
Lemma readout_iff (agrees : nat -> R -> Prop) Z P l c :
  zones Z P -> (forall k h, agrees k h <-> zone_at Z P k h) ->
  (forall x, matters l x -> agrees (count x) (state c x)) <-> counting c /\ Z 0 /\ forall h, a c <= h -> P h.
Proof.
  intros ZP same; rewrite <- (always_right_iff l c Z P ZP).
  split; intros H x Hx; apply same, H, Hx.
Qed.

Lemma threshold_iff l c T :
  (forall x, matters l x -> (state c x <= T <-> count x = 0%nat)) <-> counting c /\ 0 <= T < a c.
Proof.
  rewrite (readout_iff (fun k h => h <= T <-> k = 0%nat) (fun h => h <= T) (fun h => T < h)).
  - split; intros (cics & zero & above); (split; [easy | split; [easy|]]); [apply above | intros]; lra.
  - repeat split; red; intros; lra.
  - intros [|k] h; simpl; [tauto|].
    split; [intros H; apply Rnot_le_lt; now intros ?%H | split; [lra | easy]].
Qed.

Lemma zero_iff l c : (forall x, matters l x -> (state c x = 0 <-> count x = 0%nat)) <-> counting c.
Proof.
  assert (same : forall x, state c x = 0 <-> state c x <= 0) by (intros x; pose proof (state_nonnegative c x); lra).
  setoid_rewrite same; rewrite threshold_iff; unfold counting; lra.
Qed.

Lemma on_interval o : interval (on o).
Proof. unfold interval, on; intros; destruct (Rle_or_lt 0 (weight o)); nra. Qed.

Lemma off_interval o : interval (fun h => ~ on o h).
Proof. unfold interval, on; intros; destruct (Rle_or_lt 0 (weight o)); nra. Qed.

Lemma both_interval I J : interval I -> interval J -> interval (fun h => I h /\ J h).
Proof. intros HI HJ x y z [] [] ?; split; [apply (HI x y z) | apply (HJ x y z)]; auto. Qed.

Lemma on_forever o start : (forall h, start <= h -> on o h) -> 0 <= weight o.
Proof.
  intros H; apply Rnot_lt_le; intros negative.
  destruct (multiples_unbounded (- weight o) (weight o * start + bias o)) as [n Hn]; [lra|].
  pose proof (pos_INR (S n)); specialize (H (start + INR (S n)) ltac:(lra)); unfold on in H; lra.
Qed.

Lemma switch_point_spec o : weight o <> 0 -> bias o = - weight o * switch_point o.
Proof. intros; unfold switch_point; now field. Qed.

Lemma accept_iff l c o :
  (forall x, matters l x -> (on o (state c x) <-> count x = 0%nat)) <->
  counting c /\ weight o < 0 /\ 0 <= switch_point o < a c.
Proof.
  rewrite (readout_iff (fun k h => on o h <-> k = 0%nat) (on o) (fun h => ~ on o h)).
  - unfold on; split; intros (cics & H & H'); (split; [easy|]); destruct cics as (_ & Ha & _).
    + specialize (H' (a c) (Rle_refl _)); assert (weight o < 0) by nra.
      rewrite switch_point_spec in H, H' by lra; repeat split; nra.
    + rewrite switch_point_spec by lra; split; intros; nra.
  - repeat split; auto using on_interval, off_interval. now intros h.
  - intros [|k] h; simpl; intuition discriminate.
Qed.

Lemma open_iff l c first second :
  (forall x, matters l x -> on first (state c x) /\ (on second (state c x) <-> (0 < count x)%nat)) <->
  counting c /\ (0 <= weight first /\ 0 <= bias first) /\ 0 < weight second /\ 0 < switch_point second <= a c.
Proof.
  rewrite (readout_iff (fun k h => on first h /\ (on second h <-> (0 < k)%nat))
    (fun h => on first h /\ ~ on second h) (fun h => on first h /\ on second h)).
  - split; intros (cics & [H1 H2] & H); (split; [easy|]); destruct cics as (_ & Ha & _).
    + assert (0 <= weight first) by (apply (on_forever first (a c)); intros; now apply H).
      destruct (H (a c) (Rle_refl _)) as [_ H3]; clear H; unfold on in *; assert (0 < weight second) by nra.
      rewrite switch_point_spec in H2, H3 by lra; repeat split; nra.
    + unfold on; rewrite (switch_point_spec second) by lra; repeat split; nra.
  - repeat apply conj; auto using both_interval, on_interval, off_interval. now intros h [] [].
  - intros [|k] h; simpl; [pose proof (Nat.lt_irrefl 0) | pose proof (Nat.lt_0_succ k)]; tauto.
Qed.
