(** Once a shape has passed its bound it stays past it, so bisection finds the first that has.

    Each shape's linear state is a polynomial of degree at most 2 in a geometric sum, which grows with n. Its curvature
    has the sign that keeps it, between two points, on the safe side of one of them. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions States ClosedForms Regular.

Lemma geometric_grows q n m : 0 <= q -> (n <= m)%nat -> geometric q n <= geometric q m.
Proof. intros H; induction 1; simpl; [|pose proof (pow_le q m H)]; lra. Qed.

Section Quadratic.
Variables (f : nat -> R) (q k0 k1 k2 : R) (I : R -> Prop) (first : nat).
Hypothesis form : forall n, f n = k0 + k1 * geometric q n + k2 * geometric q n * geometric q n.
Hypothesis q_nonnegative : 0 <= q.

Lemma convex_stays_past : 0 <= k2 -> not_above I (f first) -> stays_past first (fun n => not_above I (f n)).
Proof.
  intros convex start n m [?%(geometric_grows q) ?%(geometric_grows q)] last; auto.
  set (x := geometric q first) in *; set (y := geometric q n) in *; set (z := geometric q m) in *.
  destruct (Rle_or_lt (k1 + k2 * (x + y)) 0); [revert start | revert last]; apply not_above_le; rewrite !form;
    fold x y z; [|assert (0 <= k1 + k2 * (y + z)) by nra]; nra.
Qed.

Lemma concave_stays_past : k2 <= 0 -> not_below I (f first) -> stays_past first (fun n => not_below I (f n)).
Proof.
  intros concave start n m [?%(geometric_grows q) ?%(geometric_grows q)] last; auto.
  set (x := geometric q first) in *; set (y := geometric q n) in *; set (z := geometric q m) in *.
  destruct (Rle_or_lt 0 (k1 + k2 * (x + y))); [revert start | revert last]; apply not_below_le; rewrite !form;
    fold x y z; [|assert (k1 + k2 * (y + z) <= 0) by nra]; nra.
Qed.

End Quadratic.

Lemma power_from_geometric q n : q ^ n = 1 - (1 - q) * geometric q n.
Proof. rewrite geometric_closed; ring. Qed.

Section RegularCell.
Variables (l : language) (c : cell) (Z P : R -> Prop).
Hypothesis reg : regular l c Z P.

Let Ha : 0 < a c := opener_positive _ _ _ _ reg.
Let HU : 0 <= U c := Rlt_le _ _ (memory_positive _ _ _ _ reg).

Lemma nest_form n : let g := geometric (U c) n in linear c (nest n) = 0 + (a c + b c) * g + a c * (U c - 1) * g * g.
Proof. rewrite linear_nest, power_from_geometric; simpl; ring. Qed.

Lemma zigzag_form h n : let g := geometric (U c * U c) n in
  linear_from c h (zigzag n) = h + (U c * a c + b c - (1 - U c * U c) * h) * g + 0 * g * g.
Proof. rewrite linear_zigzag, power_from_geometric; simpl; ring. Qed.

Lemma opener_not_low : not_below P (linear c [Open]).
Proof. exists (a c); split; [apply reg | simpl; lra]. Qed.

Lemma nest_stays_high : 1 <= U c -> stays_past 1 (fun n => not_above Z (linear c (nest n))).
Proof.
  intros; apply (convex_stays_past _ _ _ _ _ _ _ nest_form); [easy | nra | apply (below_pair reg); simpl; relu].
Qed.

Lemma zigzag_stays_high : stays_past 1 (fun n => not_above Z (linear c (zigzag n))).
Proof.
  apply (convex_stays_past _ _ _ _ _ _ _ (zigzag_form 0)); [nra | lra | apply (below_pair reg); simpl; relu].
Qed.

Lemma closed_zigzag_stays_high : stays_past 0 (fun n => not_above Z (linear c (Close :: zigzag n))).
Proof.
  apply (convex_stays_past _ _ _ _ _ _ _ (zigzag_form _)); [nra | lra | apply (below_pair reg); simpl; relu].
Qed.

Lemma climb_stays_high : stays_past 1 (fun n => not_above P (linear c (opens n))).
Proof.
  intros n m [_ ?%(geometric_grows (U c))]; [|easy].
  apply not_above_le; unfold opens; rewrite !linear_repeat; simpl; nra.
Qed.

Lemma open_zigzag_stays_low : stays_past 0 (fun n => not_below P (linear c (Open :: zigzag n))).
Proof. apply (concave_stays_past _ _ _ _ _ _ _ (zigzag_form _)); [nra | lra | apply opener_not_low]. Qed.

Lemma open_nest_stays_low : U c <= 1 -> stays_past 0 (fun n => not_below P (linear c (Open :: nest n))).
Proof.
  intros; apply (concave_stays_past _ (U c) (a c) (a c * (2 * U c - 1) + b c) (a c * U c * (U c - 1))).
  - intros n; rewrite linear_open_nest, geometric_horner, power_from_geometric; ring.
  - easy.
  - assert (0 <= a c * U c) by nra; nra.
  - apply opener_not_low.
Qed.

Lemma nest_stays_low : U c < 1 -> ~ Z 0 -> stays_past 1 (fun n => not_below Z (linear c (nest n))).
Proof.
  intros fading excluded; apply (concave_stays_past _ _ _ _ _ _ _ nest_form); [easy | nra |].
  pose proof (right_on_pair _ _ _ _ reg) as pair; rewrite (regular_pair reg) in pair.
  revert pair; apply Rmax_case; [easy|]. exists (U c * a c + b c); split; [easy | simpl; lra].
Qed.

End RegularCell.
