(** A cell that keeps every balanced string below every open one meets the Counter Indicator Conditions. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States ClosedForms.

Lemma multiples_unbounded step bound : 0 < step -> exists n, bound < INR (S n) * step.
Proof.
  intros H; destruct (archimed (bound / step)) as [above _].
  exists (Z.to_nat (up (bound / step))); set (n := up _) in *.
  assert (IZR n <= INR (S (Z.to_nat n))) by (rewrite INR_IZR_INZ; apply IZR_le; lia).
  assert (bound / step * step = bound) by (field; lra); nra.
Qed.

Lemma powers_unbounded q scale bound : 1 < q -> 0 < scale -> exists n, bound < scale * q ^ S n.
Proof.
  intros Hq Hs; destruct (multiples_unbounded (scale * (q - 1)) bound) as [n Hn]; [nra|].
  exists n; pose proof (poly (S n) (q - 1) ltac:(lra)) as bernoulli.
  replace (1 + (q - 1)) with q in bernoulli by ring; nra.
Qed.

Lemma powers_vanish q scale bound : 0 < q < 1 -> 0 < bound -> exists n, scale * q ^ S n < bound.
Proof.
  intros Hq Hb; assert (inverse : / q * q = 1) by (field; lra).
  destruct (powers_unbounded (/ q) bound scale) as [n Hn]; [nra | easy |].
  exists n; pose proof (pow_lt q (S n) ltac:(lra)).
  replace bound with (bound * (/ q) ^ S n * q ^ S n); [nra|].
  now rewrite Rmult_assoc, <- Rpow_mult_distr, inverse, pow1, Rmult_1_r.
Qed.

Section Separating.
Variable c : cell.
Hypothesis Ha : 0 < a c.
Hypothesis HU : 0 < U c.
Hypothesis separates : forall x n, depth x = Some 0%nat -> x <> [] -> state c x < state c (Open :: nest n).

Lemma balanced_below x n : depth x = Some 0%nat -> x <> [] -> Rmax 0 (linear c x) < linear c (Open :: nest n).
Proof.
  intros D H; pose proof (separates x n D H) as order.
  change (Open :: nest n) with (opens (S n) ++ closes n) in *; rewrite state_peak in order by lra.
  pose proof (state_nonnegative c x); pose proof (linear_below_state c ltac:(lra) x 0 0 ltac:(lra)); relu.
Qed.

Lemma nests_bounded n : (a c * U c ^ S n + b c) * geometric (U c) (S n) < a c.
Proof.
  rewrite <- linear_nest; pose proof (balanced_below (nest (S n)) 0 (depth_nest _ _) ltac:(easy)) as H.
  change (linear c (Open :: nest 0)) with (U c * 0 + a c) in H; relu.
Qed.

Lemma memory_at_most_one : U c <= 1.
Proof.
  apply Rnot_lt_le; intros H; destruct (powers_unbounded (U c) (a c) (a c - b c) H Ha) as [n Hn].
  pose proof (nests_bounded n) as bounded; rewrite geometric_horner in bounded.
  pose proof (geometric_nonnegative (U c) n ltac:(lra)).
  assert (0 <= U c * geometric (U c) n) by nra; nra.
Qed.

(** For U < 1 the open nests tend to b / (1 - U). That limit alone is no contradiction when b = 0, as positive states
    can tend to 0. But the zigzags, which must stay below the nests, tend to a limit that is greater by
    U (a - b) / (1 - U^2), whatever the sign of b. *)
Lemma memory_at_least_one : 1 <= U c.
Proof.
  apply Rnot_lt_le; intros H.
  assert (pair : U c * a c + b c < a c) by (pose proof (nests_bounded 0); simpl in *; lra).
  assert (gap : 0 < a c - b c) by nra.
  destruct (powers_vanish (U c) (a c + 2 * (a c - b c)) (U c * (a c - b c))) as [m small]; [lra | nra |].
  pose proof (balanced_below (zigzag (S m)) (S m) (depth_zigzag _ _) ltac:(easy)) as order.
  apply (Rle_lt_trans _ _ _ (Rmax_r _ _)) in order.
  pose proof (pow_lt_1_compat (U c) (S m) ltac:(lra) ltac:(lia)) as range.
  set (n := S m) in *; clearbody n.
  assert (zigzags : (1 - U c * U c) * linear c (zigzag n) = (U c * a c + b c) * (1 - U c ^ n * U c ^ n)).
  { rewrite linear_zigzag, <- Rpow_mult_distr, <- geometric_closed; ring. }
  assert (nests : (1 - U c) * linear c (Open :: nest n) = a c * U c ^ n * (1 - U c ^ S n) + b c * (1 - U c ^ n)).
  { rewrite linear_open_nest, <- !geometric_closed; ring. }
  change (U c ^ S n) with (U c * U c ^ n) in nests; set (z := U c ^ n) in *; clearbody z.
  assert (scaled : (U c * a c + b c) * (1 - z * z) < (1 + U c) * (a c * z * (1 - U c * z) + b c * (1 - z))).
  { rewrite <- zigzags, <- nests. assert (0 < 1 - U c * U c) by nra. nra. }
  clear zigzags nests order separates.
  assert (0 <= z * z <= z) by nra.
  assert ((U c * a c + b c) * (z * z) <= a c * z) by nra.
  assert (0 <= (1 - U c) * (a c - b c) * z) by (repeat apply Rmult_le_pos; lra).
  assert (0 <= (1 + U c) * a c * U c * z * z) by (repeat apply Rmult_le_pos; lra).
  lra.
Qed.

Lemma separating_is_counting : counting c.
Proof.
  assert (one : U c = 1) by (apply Rle_antisym; [apply memory_at_most_one | apply memory_at_least_one]).
  repeat split; auto; apply Rle_antisym; apply Rnot_lt_le; intros H.
  - destruct (multiples_unbounded (a c + b c) (a c)) as [n Hn]; [lra|].
    pose proof (nests_bounded n) as bounded; rewrite one, pow1, geometric_one in bounded; lra.
  - destruct (multiples_unbounded (- (a c + b c)) (a c)) as [n Hn]; [lra|].
    pose proof (balanced_below [Open; Close] (S n) eq_refl ltac:(easy)) as positive.
    apply (Rle_lt_trans _ _ _ (Rmax_l _ _)) in positive.
    rewrite linear_open_nest, one, pow1, !geometric_one, (S_INR (S n)) in positive; lra.
Qed.

End Separating.
