(** The states on runs of openers and closers, as sums of powers of U. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States.

Lemma geometric_horner q n : geometric q (S n) = 1 + q * geometric q n.
Proof. induction n as [|n IH]; simpl in *; [ring | rewrite IH at 1; ring]. Qed.

Lemma geometric_closed q n : (1 - q) * geometric q n = 1 - q ^ n.
Proof. pose proof (geometric_horner q n); simpl in *; lra. Qed.

Lemma geometric_one n : geometric 1 n = INR n.
Proof. induction n as [|n IH]; [easy|]. rewrite S_INR; simpl; rewrite IH, pow1; ring. Qed.

Lemma geometric_nonnegative q n : 0 <= q -> 0 <= geometric q n.
Proof. intros H; induction n; simpl; [lra|]. pose proof (pow_le q n H); lra. Qed.

Lemma linear_repeat c t n : forall h, linear_from c h (repeat t n) = U c ^ n * h + drive c t * geometric (U c) n.
Proof. induction n as [|n IH]; intros h; simpl; [|rewrite IH]; ring. Qed.

Lemma linear_peak c n m :
  linear c (opens n ++ closes m) = a c * U c ^ m * geometric (U c) n + b c * geometric (U c) m.
Proof. unfold opens, closes; rewrite linear_app, !linear_repeat; simpl; ring. Qed.

Lemma linear_nest c n : linear c (nest n) = (a c * U c ^ n + b c) * geometric (U c) n.
Proof. unfold nest; rewrite linear_peak; ring. Qed.

Lemma linear_open_nest c n :
  linear c (Open :: nest n) = a c * U c ^ n * geometric (U c) (S n) + b c * geometric (U c) n.
Proof. apply (linear_peak c (S n) n). Qed.

Lemma linear_zigzag c n : forall h,
  linear_from c h (zigzag n) = (U c * U c) ^ n * h + (U c * a c + b c) * geometric (U c * U c) n.
Proof. induction n as [|n IH]; intros h; simpl; [|rewrite IH]; ring. Qed.

(** Lemma 9 assumes nothing about the sign of U: a state that is not accepted is not 0, so it was not clipped. *)
Section Accepting.
Variable c : cell.
Hypothesis only_zero_is_accepted : forall x, state c x = 0 -> count x = 0%nat.

Lemma unclipped_last_step x t k :
  depth (x ++ [t]) = Some (S k) -> state c x = linear c x -> state c (x ++ [t]) = linear c (x ++ [t]).
Proof.
  intros open%depth_is_count E.
  assert (H : state c (x ++ [t]) <> 0) by (intros H%only_zero_is_accepted; unfold sinc_output in H; congruence).
  rewrite linear_app, <- E; rewrite state_app in *; clear E; simpl in *; relu.
Qed.

Lemma unclipped_opens n : state c (opens n) = linear c (opens n).
Proof.
  induction n as [|n IH]; [easy|]. pose proof (depth_opens (S n) 0) as D.
  unfold opens in *; simpl repeat in *; rewrite repeat_cons in *; eapply unclipped_last_step; eauto.
Qed.

Lemma peak_snoc n m : opens n ++ closes (S m) = (opens n ++ closes m) ++ [Close].
Proof. unfold closes; simpl; now rewrite repeat_cons, app_assoc. Qed.

Lemma unclipped_peak n m : (m < n)%nat -> state c (opens n ++ closes m) = linear c (opens n ++ closes m).
Proof.
  induction m as [|m IH]; intros H; [simpl; rewrite app_nil_r; apply unclipped_opens|].
  rewrite peak_snoc; apply unclipped_last_step with (k := (n - m - 2)%nat); [|apply IH; lia].
  rewrite <- peak_snoc, depth_peak by lia; f_equal; lia.
Qed.

Lemma nest_clipped_at_most_once n : state c (nest n) = Rmax 0 (linear c (nest n)).
Proof.
  destruct n; [simpl; relu|]. unfold nest.
  now rewrite peak_snoc, state_app, linear_app, unclipped_peak by lia.
Qed.

End Accepting.
