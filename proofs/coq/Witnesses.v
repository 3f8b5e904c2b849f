(** The first shape whose linear state passes its bound is a string on which the cell, with its ReLU, does fail. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States Regular Exchange.

Section RegularCell.
Variables (l : language) (c : cell) (Z P : R -> Prop).
Hypothesis ZP : zones Z P.
Hypothesis reg : regular l c Z P.

Let Ha : 0 < a c := opener_positive _ _ _ _ reg.
Let HU : 0 <= U c := Rlt_le _ _ (memory_positive _ _ _ _ reg).

Lemma right_not_high (I : R -> Prop) x : I (state c x) -> not_above I (linear c x).
Proof. exists (state c x); auto using linear_below_state, Rle_refl. Qed.

Lemma right_nest n : Z (state c (nest n)) -> Z 0 \/ not_below Z (linear c (nest n)).
Proof. unfold nest; rewrite state_peak by lra; apply Rmax_case; auto using member_not_below. Qed.

Lemma right_open_nest n : P (state c (Open :: nest n)) -> not_below P (linear c (Open :: nest n)).
Proof.
  change (Open :: nest n) with (opens (S n) ++ closes n); rewrite state_peak by lra.
  apply Rmax_case; [intros ?%(regular_positive ZP reg); lra | apply member_not_below].
Qed.

Lemma open_zigzag_unclipped n : (forall m, (m <= n)%nat -> P (state c (Open :: zigzag m))) ->
  state c (Open :: zigzag n) = linear c (Open :: zigzag n).
Proof.
  induction n as [|n IH]; intros right; [simpl; relu|].
  pose proof (regular_positive ZP reg _ (right _ (le_n _))) as positive.
  rewrite <- (Nat.add_1_r n), <- zigzag_app, app_comm_cons, state_app in positive |- *.
  rewrite linear_app, <- IH by auto; pose proof (state_nonnegative c (Open :: zigzag n)).
  set (h := state c (Open :: zigzag n)) in *; clearbody h; simpl in positive |- *; relu.
Qed.

Lemma right_open_zigzag n : right_up_to l c Z P (2 * n) ->
  P (state c (Open :: zigzag n)) -> not_below P (linear c (Open :: zigzag n)).
Proof.
  intros right last; rewrite <- open_zigzag_unclipped; [now apply member_not_below|].
  intros m [earlier | ->]%Nat.lt_eq_cases; [|easy].
  apply (right_at_depth _ _ _ _ _ (Open :: zigzag m) 1 right (depth_zigzag m 1)); simpl; rewrite length_zigzag; lia.
Qed.

Lemma right_keeps_shapes_safe N : right_up_to l c Z P N -> shapes_safe l c Z P N.
Proof.
  intros right; pose proof (fun x k => right_at_depth l c Z P N x k right) as at_depth; split; intros.
  - apply right_not_high, (at_depth _ _ (depth_nest n 0)); rewrite length_nest; lia.
  - apply right_not_high, (at_depth _ _ (depth_zigzag n 0)); rewrite length_zigzag; lia.
  - assert (accepted : count (Close :: zigzag n) = 0%nat) by exact (depth_is_count _ _ _ (depth_zigzag n 0)).
    apply right_not_high; change Z with (zone_at Z P 0); rewrite <- accepted.
    apply right; [now subst l | simpl; rewrite length_zigzag; lia].
  - destruct n; [lia|]. apply right_not_high, (at_depth _ _ (depth_opens (S n) 0)); now rewrite length_opens.
  - apply right_open_zigzag; [intros x ? ?; apply right; [easy | lia]|].
    apply (at_depth (Open :: zigzag n) _ (depth_zigzag n 1)); simpl; rewrite length_zigzag; lia.
  - apply right_open_nest, (at_depth (Open :: nest n) _ (depth_nest n 1)); simpl; rewrite length_nest; lia.
  - apply right_nest, (at_depth _ _ (depth_nest n 0)); rewrite length_nest; lia.
Qed.

End RegularCell.
