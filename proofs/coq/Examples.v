(** The theorems are not vacuous: hypotheses can be met, conclusions can fail, and bounds are tight. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Theorems.
From Sinc Require Import Counters States ClosedForms Regular.

(** * Languages *)

Example extra_closers_are_semi_dyck1_only :
  let x := [Close; Open; Close; Close] in semi_dyck1 x /\ ~ dyck1 x /\ ~ alive x.
Proof. simpl; rewrite <- proposition_5, <- dyck1_machine_accepts_dyck1; repeat split; [easy | now intros []]. Qed.

Example a_closer_does_not_cancel_a_later_opener : ~ semi_dyck1 [Close; Open].
Proof. now rewrite <- proposition_5. Qed.

Example prefixes_that_matter :
  matters Dyck1 [Open; Open; Close] /\ matters SemiDyck1 [Close] /\ ~ matters Dyck1 [Close] /\ ~ matters SemiDyck1 [].
Proof. repeat split; try easy; now intros [H H']; try apply H; try apply H'. Qed.

(** * The counting theorem *)

Definition one_hot (t : token) (i : nat) : R :=
  match t, i with Open, 0%nat | Close, 1%nat => 1 | _, _ => 0 end.

(** W = (5, -1) and W_b = -2, so a = 3 and b = -3. *)
Definition biased (recurrent : R) : rnn := Rnn 2 one_hot (fun i => nth i [5; -1] 0) recurrent (-2).

Example a_biased_network_counts : counting (biased 1).
Proof. unfold counting; simpl; unfold weighted_input; simpl; lra. Qed.

(** The hypothesis of Lemma 9. *)
Example a_network_accepts_semi_dyck1 : forall x, rnn_accepts (biased 1) x <-> semi_dyck1 x.
Proof. apply (proj1 (theorem_8 (biased 1))), a_biased_network_counts. Qed.

Example its_output_is_three_times_the_count : rnn_output (biased 1) [Close; Open; Open; Open; Close] = 6.
Proof. unfold rnn_output, weighted_input; simpl; relu. Qed.

Example a_slight_leak_is_fatal : ~ forall x, rnn_accepts (biased (999 / 1000)) x <-> semi_dyck1 x.
Proof. intros (_ & _ & H)%(proj1 (theorem_8 _)); simpl in H; lra. Qed.

(** The gap in the paper's argument: with b = 0 and U < 1, the state on every open nest can be positive. *)
Example open_nests_do_not_refute_b_zero : forall n, 0 < state (Cell 1 0 (1 / 2)) (Open :: nest n).
Proof.
  intros n; eapply Rlt_le_trans; [|apply linear_below_state; [simpl; lra | apply Rle_refl]].
  rewrite linear_open_nest, geometric_horner; simpl.
  pose proof (pow_lt (1 / 2) n ltac:(lra)); pose proof (geometric_nonnegative (1 / 2) n ltac:(lra)); nra.
Qed.

(** * Readouts *)

Definition counter : cell := Cell 1 (-1) 1.

Example threshold_may_be_zero : forall l x, matters l x -> (state counter x <= 0 <-> count x = 0%nat).
Proof. intros l; apply threshold_theorem; unfold counting; simpl; lra. Qed.

Example threshold_may_not_be_a : forall l, ~ forall x, matters l x -> (state counter x <= 1 <-> count x = 0%nat).
Proof. intros l; rewrite threshold_theorem; simpl; lra. Qed.

Definition opens_at (l : language) (T : R) : Prop := forall x, matters l x ->
  on (Output 1 1) (state counter x) /\ (on (Output 1 (- T)) (state counter x) <-> (0 < count x)%nat).

(** The paper's correct configuration has T = 1/2. *)
Example open_readout_has_the_other_ends : forall l, opens_at l (1 / 2) /\ opens_at l 1 /\ ~ opens_at l 0.
Proof. intros l; unfold opens_at; rewrite !open_readout_theorem; unfold counting, switch_point; simpl; lra. Qed.

Example accept_readout_can_be_right :
  forall x, matters SemiDyck1 x -> (on (Output (-2) 1) (state counter x) <-> count x = 0%nat).
Proof. apply accept_readout_theorem; unfold counting, switch_point; simpl; lra. Qed.

Definition low (h : R) : Prop := h <= 1 / 2.
Definition high (h : R) : Prop := 1 / 2 < h.

Example half_lines_are_zones : zones low high.
Proof. unfold low, high; repeat split; red; intros; lra. Qed.

Example a_learned_start_can_be_right :
  forall l x, matters l x -> zone_at low high (count x) (state_from counter (- 1 / 4) x).
Proof.
  intros l; apply learned_start_theorem; [unfold counting; simpl; lra | apply half_lines_are_zones | ..];
    unfold low, high; destruct l; simpl; rewrite ?Rmin_left by lra; intros; relu.
Qed.

(** * Shortest failures *)

(** Each pair loses 1/8, so four of them take one opener down to the threshold. *)
Definition drifting : cell := Cell 1 (- 9 / 8) 1.

Example a_wrong_cell_can_be_regular : forall l, regular l drifting low high.
Proof. intros l; split; unfold low, high; simpl; intros; relu. Qed.

Example a_cell_can_be_irregular : forall l, ~ regular l (Cell 1 (-1) 0) low high.
Proof. intros l [_ H _ _ _ _ _]; simpl in H; lra. Qed.

Example drifting_is_right_up_to_eight : forall l, right_up_to l drifting low high 8.
Proof.
  intros l; apply shapes_decide_every_length; auto using half_lines_are_zones, a_wrong_cell_can_be_regular.
  split; cbn [drifting a b U]; intros; try lra.
  - exists 0; unfold low; rewrite linear_nest; simpl; rewrite pow1, geometric_one; pose proof (pos_INR n); lra.
  - exists (Rmax 1 (linear drifting (opens n))); unfold high; split; [eapply Rlt_le_trans; [|apply Rmax_l]; lra|].
    apply Rmax_r.
  - exists (5 / 8); unfold high; rewrite linear_open_nest; cbn [drifting a b U]; rewrite pow1, !geometric_one, S_INR.
    pose proof (le_INR n 3 ltac:(lia)); simpl in *; lra.
Qed.

Example drifting_fails_at_nine : ~ right_on drifting low high (Open :: nest 4).
Proof.
  change (~ 1 / 2 < state drifting (opens 5 ++ closes 4)); rewrite state_peak by (simpl; lra); simpl; relu.
Qed.
