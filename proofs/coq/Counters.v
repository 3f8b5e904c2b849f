(** How the two machines move, and how they relate. *)

From Coq Require Import Lia.
From Sinc Require Import Definitions.
Local Open Scope nat_scope.

Notation count_from := (sinc_from semi_dyck1_counter).

Lemma count_from_app k x y : count_from k (x ++ y) = count_from (count_from k x) y.
Proof. revert k; induction x; simpl; auto. Qed.

Lemma count_from_monotone x : forall j k, j <= k -> count_from j x <= count_from k x.
Proof. induction x as [|[] x IH]; simpl; intros; auto; apply IH; lia. Qed.

Lemma depth_from_app x y : forall j k, depth_from j x = Some k -> depth_from j (x ++ y) = depth_from k y.
Proof. induction x as [|[] x IH]; simpl; intros j k H; [congruence | auto | destruct j; [easy | auto]]. Qed.

Lemma depth_is_count x : forall j k, depth_from j x = Some k -> count_from j x = k.
Proof. induction x as [|[] x IH]; simpl; intros j k H; [congruence | auto | destruct j; [easy | auto]]. Qed.

Lemma alive_depth x : alive x -> depth x = Some (count x).
Proof.
  unfold alive, sinc_output; destruct (depth x) as [k|] eqn:E; [|easy].
  now rewrite (depth_is_count _ _ _ E).
Qed.

(** One more on the counter is lost at the first closer that would have had no opener. *)
Lemma count_from_succ x : forall k,
  count_from (S k) x = count_from k x \/
  count_from (S k) x = S (count_from k x) /\ depth_from k x = Some (count_from k x).
Proof. induction x as [|[] x IH]; simpl; intros k; auto. destruct k; simpl; auto. Qed.

Lemma count_zero_suffix x y : count (x ++ y) = 0 -> count y = 0.
Proof.
  unfold sinc_output; rewrite count_from_app.
  pose proof (count_from_monotone y 0 (count_from 0 x)); lia.
Qed.

Lemma depth_opens n : forall k, depth_from k (opens n) = Some (n + k).
Proof. induction n as [|n IH]; simpl; intros; auto. rewrite IH; f_equal; lia. Qed.

Lemma depth_closes n : forall k, n <= k -> depth_from k (closes n) = Some (k - n).
Proof. induction n as [|n IH]; intros [|k] H; simpl; auto; [lia | apply IH; lia]. Qed.

Lemma depth_peak n m k : m <= n + k -> depth_from k (opens n ++ closes m) = Some (n + k - m).
Proof. rewrite (depth_from_app _ _ _ _ (depth_opens n k)); apply depth_closes. Qed.

Lemma depth_nest n k : depth_from k (nest n) = Some k.
Proof. unfold nest; rewrite depth_peak by lia; f_equal; lia. Qed.

Lemma depth_zigzag n k : depth_from k (zigzag n) = Some k.
Proof. induction n; simpl; auto. Qed.

Lemma length_opens n : length (opens n) = n.
Proof. apply repeat_length. Qed.

Lemma length_closes n : length (closes n) = n.
Proof. apply repeat_length. Qed.

Lemma length_nest n : length (nest n) = 2 * n.
Proof. unfold nest; rewrite app_length, length_opens, length_closes; lia. Qed.

Lemma length_zigzag n : length (zigzag n) = 2 * n.
Proof. induction n; simpl; lia. Qed.
