(** How a cell's state moves, with and without the ReLU. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions.

(** Splits on every ReLU in sight, innermost first, and leaves the rest to real arithmetic. *)
Ltac split_relu x :=
  lazymatch x with context [Rmax] => fail | _ => idtac end;
  destruct (Rle_or_lt x 0); [rewrite (Rmax_left 0 x) in * by lra | rewrite (Rmax_right 0 x) in * by lra].

Ltac relu :=
  repeat match goal with
  | |- context [Rmax 0 ?x] => split_relu x
  | _ : context [Rmax 0 ?x] |- _ => split_relu x
  end; nra.

Lemma rnn_output_is_state r x : rnn_output r x = state r x.
Proof.
  unfold rnn_output; generalize 0 at 2 3; induction x as [|t x IH]; simpl; intros h; auto.
  rewrite IH; do 2 f_equal; destruct t; simpl; ring.
Qed.

Section Moves.
Variable c : cell.

Lemma state_app x y : forall h, state_from c h (x ++ y) = state_from c (state_from c h x) y.
Proof. induction x; simpl; auto. Qed.

Lemma linear_app x y : forall h, linear_from c h (x ++ y) = linear_from c (linear_from c h x) y.
Proof. induction x; simpl; auto. Qed.

Lemma state_from_nonnegative x : forall h, 0 <= h -> 0 <= state_from c h x.
Proof. induction x; simpl; auto using Rmax_l. Qed.

Lemma state_nonnegative x : 0 <= state c x.
Proof. apply state_from_nonnegative; lra. Qed.

(** The state is the linear one of what was read since the last clip. *)
Lemma state_is_linear_of_suffix x : exists u s, x = u ++ s /\ state c x = linear c s.
Proof.
  induction x as [|t x (u & s & E & IH)] using rev_ind; [now exists [], []|].
  rewrite state_app; simpl; destruct (Rle_or_lt (U c * state c x + drive c t) 0).
  - exists (x ++ [t]), []; rewrite app_nil_r; split; [easy | now apply Rmax_left].
  - exists u, (s ++ [t]); rewrite linear_app, <- IH, app_assoc, <- E; split; [easy | simpl; relu].
Qed.

Hypothesis U_nonnegative : 0 <= U c.

Lemma linear_monotone x : forall h k, h <= k -> linear_from c h x <= linear_from c k x.
Proof. induction x as [|t x IH]; simpl; intros; auto. apply IH; nra. Qed.

Lemma linear_below_state x : forall h k, h <= k -> linear_from c h x <= state_from c k x.
Proof. induction x as [|t x IH]; simpl; intros; auto. apply IH; relu. Qed.

Lemma never_clipped x : (forall t, In t x -> 0 <= drive c t) ->
  forall h, 0 <= h -> state_from c h x = linear_from c h x.
Proof.
  induction x as [|t x IH]; simpl; intros H h Hh; auto.
  assert (0 <= drive c t) by auto.
  rewrite Rmax_right by nra; apply IH; [auto | nra].
Qed.

Lemma state_opens n h : 0 <= a c -> 0 <= h -> state_from c h (opens n) = linear_from c h (opens n).
Proof. intros; apply never_clipped; auto. now intros t ->%repeat_spec. Qed.

(** In a run of closers a clipped state stays 0, so one ReLU at the end does for all. *)
Lemma state_closes n h : 0 <= h -> state_from c h (closes n) = Rmax 0 (linear_from c h (closes n)).
Proof.
  intros Hh; destruct (Rle_or_lt 0 (b c)) as [Hb | Hb].
  - rewrite <- never_clipped; auto; [|now intros t ->%repeat_spec].
    now rewrite Rmax_right by now apply state_from_nonnegative.
  - induction n as [|n IH]; [simpl; relu|].
    change (closes (S n)) with (Close :: repeat Close n).
    rewrite repeat_cons, state_app, linear_app; fold (closes n); rewrite IH; clear IH; simpl; relu.
Qed.

Lemma state_peak n m : 0 <= a c -> state c (opens n ++ closes m) = Rmax 0 (linear c (opens n ++ closes m)).
Proof.
  intros; rewrite state_app, linear_app, state_closes by apply state_nonnegative.
  now rewrite state_opens by lra.
Qed.

End Moves.
