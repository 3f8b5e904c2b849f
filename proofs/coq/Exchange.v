(** Which strings make the linear state extreme, by exchanging neighbouring tokens.

    Turning ")(" into "()" changes the linear state by (a - b)(U - 1), times a power of U. So such exchanges all move
    it one way, and the extremes are the strings with their openers earliest and latest. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters Grammars States.

(** [advances x y]: [y] is [x] with some openers moved earlier. *)
Inductive advances : word -> word -> Prop :=
| advances_refl x : advances x x
| advances_swap x : advances (Close :: Open :: x) (Open :: Close :: x)
| advances_cons t x y : advances x y -> advances (t :: x) (t :: y)
| advances_trans x y z : advances x y -> advances y z -> advances x z.

Lemma advances_app x y u v : advances x y -> advances u v -> advances (x ++ u) (y ++ v).
Proof.
  intros H H'; apply advances_trans with (y ++ u).
  - induction H; simpl; eauto using advances.
  - clear H; induction y; simpl; auto using advances_cons.
Qed.

Lemma closer_passes_opens n x : advances (Close :: opens n ++ x) (opens n ++ Close :: x).
Proof. induction n; simpl; eauto using advances. Qed.

Lemma opener_passes_closes n x : advances (closes n ++ Open :: x) (Open :: closes n ++ x).
Proof. induction n; simpl; eauto using advances. Qed.

Lemma advances_to_peak x : exists n m, advances x (opens n ++ closes m) /\ length x = (n + m)%nat /\
  (forall k, k + n <= count_from k x + m)%nat /\ forall j k, depth_from j x = Some k -> (j + n = k + m)%nat.
Proof.
  induction x as [|[] x (n & m & H & size & counts & depths)].
  - exists 0%nat, 0%nat; simpl; repeat split; auto using advances_refl. now intros j k [= ->].
  - exists (S n), m; simpl; repeat split; auto using advances_cons.
    + intros k; specialize (counts (S k)); lia.
    + intros j k ?%depths; lia.
  - exists n, (S m); repeat split.
    + eapply advances_trans; [apply advances_cons, H | apply closer_passes_opens].
    + simpl; lia.
    + intros k; specialize (counts (pred k)); simpl; lia.
    + intros [|j] k; [easy|]. intros ?%depths; lia.
Qed.

Lemma zigzag_app n m : zigzag n ++ zigzag m = zigzag (n + m).
Proof. induction n; simpl; congruence. Qed.

Lemma zigzag_advances_to_wrapped n x : advances (zigzag (S n) ++ x) (Open :: zigzag n ++ Close :: x).
Proof.
  induction n as [|n IH]; [apply advances_refl|]. simpl in *; apply advances_cons.
  eapply advances_trans; [apply advances_cons, IH | apply advances_swap].
Qed.

Lemma zigzag_advances_to_dyck1 x : dyck1 x -> exists n, length x = (2 * n)%nat /\ advances (zigzag n) x.
Proof.
  induction 1 as [|s s' _ (n & size & H) _ (m & size' & H')]; [exists 0%nat; split; constructor|].
  exists (S n + m)%nat; split; [simpl; rewrite app_length; simpl; lia|].
  rewrite <- zigzag_app; eapply advances_trans; [apply zigzag_advances_to_wrapped|].
  auto using advances_cons, advances_app.
Qed.

Lemma dyck1_between_shapes x : dyck1 x ->
  exists n, length x = (2 * n)%nat /\ advances (zigzag n) x /\ advances x (nest n).
Proof.
  intros H; pose proof (dyck1_keeps_depth x H 0%nat) as D.
  destruct (zigzag_advances_to_dyck1 x H) as (n & size & latest); exists n; repeat split; auto.
  destruct (advances_to_peak x) as (i & j & earliest & size' & _ & depths); apply depths in D.
  assert (i = n /\ j = n) as [-> ->] by lia; easy.
Qed.

Section Extremes.
Variable c : cell.
Hypothesis U_nonnegative : 0 <= U c.
Hypothesis opener_greater : b c <= a c.

Lemma advancing_raises x y : 1 <= U c -> advances x y -> forall h, linear_from c h x <= linear_from c h y.
Proof.
  intros HU; induction 1; intros h; simpl; eauto using Rle_refl, Rle_trans.
  apply linear_monotone; nra.
Qed.

Lemma advancing_lowers x y : U c <= 1 -> advances x y -> forall h, linear_from c h y <= linear_from c h x.
Proof.
  intros HU; induction 1; intros h; simpl; eauto using Rle_refl, Rle_trans.
  apply linear_monotone; nra.
Qed.

Lemma opener_raises h x : linear_from c h (Close :: x) <= linear_from c h (Open :: x).
Proof. simpl; apply linear_monotone; lra. Qed.

Lemma climb_is_highest x : 0 <= a c ->
  forall h k, 0 <= h <= k -> state_from c h x <= linear_from c k (opens (length x)).
Proof. intros Ha; induction x as [|t x IH]; simpl; intros h k H; [lra|]. apply IH; destruct t; simpl; split; relu. Qed.

Lemma peak_below_even_peak n extra : exists k e, (e <= 1 /\ 2 * k + e = 2 * n + extra)%nat /\
  linear c (opens n ++ closes (n + extra)) <= linear c (nest k ++ closes e).
Proof.
  revert n; induction extra as [extra IH] using lt_wf_ind; intros n.
  destruct (le_lt_dec extra 1).
  - exists n, extra; split; [lia|]. unfold nest, closes; rewrite repeat_app, app_assoc; lra.
  - destruct (IH (extra - 2)%nat ltac:(lia) (S n)) as (k & e & size & H); exists k, e; split; [lia|].
    eapply Rle_trans; [|exact H]. replace (n + extra)%nat with (S (S n + (extra - 2))) by lia.
    change (opens (S n)) with (Open :: repeat Open n); rewrite repeat_cons; fold (opens n).
    rewrite <- app_assoc, 2!(linear_app c (opens n)); apply opener_raises.
Qed.

Lemma nest_is_highest x : 1 <= U c -> count x = 0%nat ->
  exists n e, (e <= 1 /\ 2 * n + e = length x)%nat /\ linear c x <= linear c (nest n ++ closes e).
Proof.
  intros HU accepted; destruct (advances_to_peak x) as (i & j & earliest & size & counts & _).
  specialize (counts 0%nat); unfold sinc_output in accepted.
  destruct (peak_below_even_peak i (j - i)) as (n & e & size' & H); exists n, e; split; [lia|].
  replace (i + (j - i))%nat with j in H by lia; eauto using Rle_trans, advancing_raises.
Qed.

(** From count [k]: first the closers that empty the counter, one more if the length is odd, and then pairs. *)
Lemma zigzag_is_highest x : U c <= 1 -> forall k, count_from k x = 0%nat ->
  exists j n, (k <= j <= S k /\ j + 2 * n = length x)%nat /\
    forall h, linear_from c h x <= linear_from c h (closes j ++ zigzag n).
Proof.
  intros HU; induction x as [|[] x IH]; intros k accepted; simpl in accepted.
  - exists 0%nat, 0%nat; simpl; split; [lia | intros; lra].
  - destruct (IH _ accepted) as ([|j] & n & size & H); [lia|].
    exists j, (S n); split; [simpl; lia|]. intros h; eapply Rle_trans; [apply H|].
    change (closes (S j)) with (Close :: repeat Close j); rewrite repeat_cons, <- app_assoc.
    exact (advancing_lowers _ _ HU (opener_passes_closes j (Close :: zigzag n)) h).
  - destruct (IH _ accepted) as (j & n & size & H); destruct (le_lt_dec j k).
    + exists (S j), n; split; [simpl; lia | intros h; apply H].
    + assert (k = 0 /\ j = 1)%nat as [-> ->] by lia.
      exists 0%nat, (S n); split; [simpl; lia|]. intros h; eapply Rle_trans; [apply H|].
      apply (opener_raises h (Close :: zigzag n)).
Qed.

End Extremes.
