(** What being right on the strings of at most four tokens forces. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States.

Lemma alive_matters l x k : depth x = Some k -> (1 <= length x)%nat -> matters l x.
Proof. intros D H; split; [intros ->; simpl in H; lia | destruct l; unfold alive; [easy | congruence]]. Qed.

Lemma right_at_depth l c Z P N x k :
  right_up_to l c Z P N -> depth x = Some k -> (1 <= length x <= N)%nat -> zone_at Z P k (state c x).
Proof.
  intros right D H; rewrite <- (depth_is_count _ _ _ D).
  apply right; [eapply alive_matters; eauto|]; lia.
Qed.

Lemma between I x y z : interval I -> I x -> I z -> x <= y <= z \/ z <= y <= x -> I y.
Proof. intros H Hx Hz []; [apply (H x y z) | apply (H z y x)]; auto. Qed.

Lemma inside I h : interval I -> not_below I h -> not_above I h -> I h.
Proof. intros H (x & Hx & ?) (z & Hz & ?); apply (H x h z); auto. Qed.

Lemma not_above_le I h k : h <= k -> not_above I k -> not_above I h.
Proof. intros H (y & Hy & ?); exists y; split; [easy | lra]. Qed.

Lemma not_below_le I h k : k <= h -> not_below I k -> not_below I h.
Proof. intros H (y & Hy & ?); exists y; split; [easy | lra]. Qed.

Lemma member_not_below (I : R -> Prop) h : I h -> not_below I h.
Proof. exists h; auto using Rle_refl. Qed.

Lemma zones_ordered Z P z0 p0 : zones Z P -> Z z0 -> P p0 -> z0 <= p0 -> forall z p, Z z -> P p -> z < p.
Proof.
  intros (HZ & HP & apart) Hz0 Hp0 order z p Hz Hp; apply Rnot_le_lt; intros H.
  destruct (Rle_or_lt p z0).
  - apply (apart z0), (HP p z0 p0); auto.
  - apply (apart p); auto. apply (HZ z0 p z); auto; lra.
Qed.

Section FourTokens.
Variables (l : language) (c : cell) (Z P : R -> Prop).
Hypothesis ZP : zones Z P.
Hypothesis right : right_up_to l c Z P 4.

Lemma short_balanced x : depth x = Some 0%nat -> (1 <= length x <= 4)%nat -> Z (state c x).
Proof. apply (right_at_depth l c Z P 4 x 0 right). Qed.

Lemma short_open x k : depth x = Some (S k) -> (1 <= length x <= 4)%nat -> P (state c x).
Proof. apply (right_at_depth l c Z P 4 x (S k) right). Qed.

Lemma short_differs_from_pair x k :
  depth x = Some (S k) -> (1 <= length x <= 4)%nat -> state c x <> state c [Open; Close].
Proof.
  intros D H E; destruct ZP as (_ & _ & apart); apply (apart (state c x)).
  - rewrite E; apply short_balanced; simpl; auto.
  - eapply short_open; eauto.
Qed.

Lemma forced_opener : 0 < a c.
Proof.
  apply Rnot_le_lt; intros H.
  apply (short_differs_from_pair [Open; Open; Close] 0); simpl; auto. relu.
Qed.

Lemma state_opener x : state c (Open :: x) = state_from c (a c) x.
Proof. pose proof forced_opener; simpl; f_equal; relu. Qed.

Lemma forced_memory : 0 < U c.
Proof.
  pose proof forced_opener; apply Rnot_le_lt; intros HU; destruct (Rle_or_lt (U c) (-1)).
  - (* Two openers lead back to 0. *)
    apply (short_differs_from_pair [Open; Open; Open; Close] 1); [easy | simpl; auto |].
    rewrite !state_opener; simpl; rewrite (Rmax_left 0 (U c * a c + a c)) by nra.
    do 3 f_equal; relu.
  - (* A closer reverses order and does not expand, so two of them end between the start and the first. *)
    destruct ZP as (_ & HP & apart); apply (apart (state c [Open; Open; Close; Close])).
    + apply short_balanced; simpl; auto.
    + apply (between P (state c [Open; Open]) _ (state c [Open; Open; Close]) HP).
      1, 2: eapply short_open; simpl; auto.
      pose proof (state_nonnegative c [Open; Open]) as start.
      change [Open; Open; Close; Close] with ([Open; Open] ++ [Close; Close]).
      change [Open; Open; Close] with ([Open; Open] ++ [Close]).
      rewrite !state_app; set (h := state c [Open; Open]) in *; clearbody h; simpl.
      destruct (Rle_or_lt h (Rmax 0 (U c * h + b c))); [left | right]; split; relu.
Qed.

Lemma forced_order z p : Z z -> P p -> z < p.
Proof.
  pose proof forced_opener; pose proof forced_memory.
  apply (zones_ordered Z P (state c [Open; Close]) (state c [Open; Open; Close]) ZP).
  - apply short_balanced; simpl; auto.
  - eapply short_open; simpl; auto.
  - rewrite !state_opener; simpl; rewrite (Rmax_right 0 (U c * a c + a c)) by nra.
    assert (0 < U c * a c) by nra. relu.
Qed.

Lemma forced_regular : regular l c Z P.
Proof.
  assert (pair : Z (state c [Open; Close])) by (apply short_balanced; simpl; auto).
  assert (opener : P (a c)).
  { change (P (state_from c (a c) [])); rewrite <- state_opener; eapply short_open; simpl; auto. }
  split; auto using forced_opener, forced_memory, forced_order.
  - eapply short_open; simpl; auto.
  - intros E; apply (right [Close]); [now rewrite E | simpl; auto].
Qed.

End FourTokens.

Section Consequences.
Context {l : language} {c : cell} {Z P : R -> Prop}.
Hypothesis ZP : zones Z P.
Hypothesis reg : regular l c Z P.

Lemma regular_order z p : Z z -> P p -> z < p.
Proof. destruct reg; apply (zones_ordered Z P (state c [Open; Close]) (a c)); auto; lra. Qed.

Lemma regular_pair : state c [Open; Close] = Rmax 0 (U c * a c + b c).
Proof. pose proof (opener_positive _ _ _ _ reg); simpl; do 3 f_equal; relu. Qed.

Lemma regular_closer : U c * a c + b c < a c.
Proof. pose proof (closer_lowers _ _ _ _ reg) as H; rewrite regular_pair in H; relu. Qed.

Lemma regular_opener_greater : b c <= a c.
Proof. pose proof regular_closer; destruct reg; nra. Qed.

Lemma below_pair h : h <= Rmax 0 (U c * a c + b c) -> not_above Z h.
Proof. rewrite <- regular_pair; exists (state c [Open; Close]); split; [apply reg | easy]. Qed.

Lemma above_pair h : Rmax 0 (U c * a c + b c) <= h -> not_below Z h.
Proof. rewrite <- regular_pair; exists (state c [Open; Close]); split; [apply reg | easy]. Qed.

Lemma regular_positive p : P p -> 0 < p.
Proof.
  intros H; apply Rle_lt_trans with (state c [Open; Close]); [apply state_nonnegative|].
  apply regular_order; [apply reg | easy].
Qed.

(** The dead strings ")" and ")(" lie on either side of "()". *)
Lemma regular_misses_dead D : interval D -> disjoint Z D -> D (state c [Close]) -> D (state c [Close; Open]) -> False.
Proof.
  intros HD apart low high; pose proof regular_closer; destruct reg as [Ha HU _ pair _ _ _].
  apply (apart _ pair), (HD _ _ _ low high); rewrite regular_pair; clear pair low high; simpl; split; relu.
Qed.

End Consequences.
