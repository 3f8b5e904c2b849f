(** Each grammar generates the strings that its machine accepts. *)

From Coq Require Import Lia.
From Sinc Require Import Definitions Counters.
Local Open Scope nat_scope.

(** Both converses go by induction on the string, from any count [k]: what is left to read is then [k + 1] strings of
    the grammar [G] with a closer between each two. *)
Fixpoint pending (G : word -> Prop) (k : nat) (x : word) : Prop :=
  match k with
  | O => G x
  | S k => exists s y, x = s ++ Close :: y /\ G s /\ pending G k y
  end.

Lemma pending_open (G : word -> Prop) k x :
  (forall s s', G s -> G s' -> G (Open :: s ++ Close :: s')) -> pending G (S k) x -> pending G k (Open :: x).
Proof.
  intros pair (s & y & -> & Hs & Hy); destruct k; simpl in *; auto.
  destruct Hy as (s' & z & -> & Hs' & Hz).
  exists (Open :: s ++ Close :: s'), z; simpl; rewrite <- app_assoc; auto.
Qed.

Lemma pending_close (G : word -> Prop) k x : G [] -> pending G k x -> pending G (S k) (Close :: x).
Proof. now exists [], x. Qed.

Lemma semi_dyck1_never_adds x : semi_dyck1 x -> forall k, count_from k x <= k.
Proof.
  induction 1 as [|s s' _ IH _ IH'|s s' _ IH _ IH']; intros k; simpl; auto;
    rewrite count_from_app; simpl; rewrite IH'.
  - specialize (IH (S k)); lia.
  - specialize (IH k); lia.
Qed.

Lemma accepted_is_pending x : forall k, count_from k x = 0 -> pending semi_dyck1 k x.
Proof.
  induction x as [|[] x IH]; simpl; intros k H.
  - subst; constructor.
  - apply pending_open; auto using semi_dyck1_pair.
  - destruct k.
    + exact (semi_dyck1_closer [] x semi_dyck1_empty (IH 0 H)).
    + apply pending_close; auto using semi_dyck1_empty.
Qed.

Lemma semi_dyck1_iff_count x : semi_dyck1 x <-> count x = 0.
Proof.
  split; [|exact (accepted_is_pending x 0)].
  intros H; apply Nat.le_0_r, semi_dyck1_never_adds, H.
Qed.

Lemma dyck1_keeps_depth x : dyck1 x -> forall k, depth_from k x = Some k.
Proof.
  induction 1 as [|s s' _ IH _ IH']; intros k; simpl; auto.
  rewrite (depth_from_app _ _ _ _ (IH (S k))); apply IH'.
Qed.

Lemma balanced_is_pending x : forall k, depth_from k x = Some 0 -> pending dyck1 k x.
Proof.
  induction x as [|[] x IH]; simpl; intros k H.
  - injection H as ->; constructor.
  - apply pending_open; auto using dyck1_pair.
  - destruct k; [easy|]. apply pending_close; auto using dyck1_empty.
Qed.

Lemma dyck1_iff_depth x : dyck1 x <-> depth x = Some 0.
Proof. split; [intros; now apply dyck1_keeps_depth | exact (balanced_is_pending x 0)]. Qed.

Lemma dead_stays_dead x y : forall k, depth_from k x = None -> depth_from k (x ++ y) = None.
Proof. induction x as [|[] x IH]; simpl; intros k H; [easy | auto | destruct k; auto]. Qed.

Lemma alive_iff_completable x : alive x <-> exists y, dyck1 (x ++ y).
Proof.
  split.
  - intros H%alive_depth; exists (closes (count x)); apply dyck1_iff_depth.
    now rewrite (depth_from_app _ _ _ _ H), depth_closes, Nat.sub_diag.
  - intros [y H%dyck1_iff_depth] dead. now rewrite dead_stays_dead in H.
Qed.

Lemma last_unmatched_opener x : count x = 0 \/ exists u v, x = u ++ Open :: v /\ dyck1 v.
Proof.
  unfold sinc_output; induction x as [|t x [IH | (u & v & -> & Hv)]]; auto.
  - destruct t; simpl; auto.
    destruct (count_from_succ x 0) as [-> | [_ H]]; auto.
    right; exists [], x; rewrite dyck1_iff_depth, H, IH; auto.
  - right; now exists (t :: u), v.
Qed.
