(** A regular cell is right up to a length if six shapes are within their bounds up to that length. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters Grammars States ClosedForms Regular Exchange.

Section SafeShapes.
Variables (l : language) (c : cell) (Z P : R -> Prop) (N : nat).
Hypothesis ZP : zones Z P.
Hypothesis reg : regular l c Z P.
Hypothesis safe : shapes_safe l c Z P N.

Let Ha : 0 < a c := opener_positive _ _ _ _ reg.
Let HU : 0 <= U c := Rlt_le _ _ (memory_positive _ _ _ _ reg).
Let opener_greater : b c <= a c := regular_opener_greater reg.

Lemma nests_not_high n e : 1 <= U c -> (e <= 1 /\ 2 * n + e <= N)%nat -> not_above Z (linear c (nest n ++ closes e)).
Proof.
  intros growing size; assert (even : not_above Z (linear c (nest n))).
  { destruct n; [apply (below_pair reg), Rmax_l | apply (nest_not_high _ _ _ _ _ safe growing); lia]. }
  rewrite linear_app; destruct e as [|[|e]]; [easy | | lia].
  destruct even as (z & Hz & H); pose proof (regular_order ZP reg z (a c) Hz (right_on_opener _ _ _ _ reg)).
  apply (below_pair reg); simpl; eapply Rle_trans; [|apply Rmax_r]; nra.
Qed.

Lemma zigzags_not_high n : U c < 1 -> (2 * n <= N)%nat -> not_above Z (linear c (zigzag n)).
Proof.
  intros fading ?; destruct n; [apply (below_pair reg), Rmax_l | apply (zigzag_not_high _ _ _ _ _ safe fading); lia].
Qed.

Lemma zero_not_high_unclipped x : U c < 1 -> 0 < b c ->
  matters l x -> (length x <= N)%nat -> count x = 0%nat -> not_above Z (state c x).
Proof.
  intros fading Hb [_ scope] size accepted; rewrite never_clipped; [|easy | intros [] _; simpl; lra | lra].
  destruct (zigzag_is_highest c HU opener_greater x ltac:(lra) 0%nat accepted) as (j & n & size' & H).
  apply (not_above_le _ _ _ (H 0)); destruct j as [|[|j]]; [apply zigzags_not_high; [easy | lia] | | lia].
  apply (closed_zigzag_not_high _ _ _ _ _ safe); [|easy | lia].
  destruct l; [easy|]. apply alive_depth in scope; rewrite accepted in scope.
  apply dyck1_iff_depth, dyck1_between_shapes in scope as (m & even & _); lia.
Qed.

Lemma zero_not_high x : matters l x -> (length x <= N)%nat -> count x = 0%nat -> not_above Z (state c x).
Proof.
  intros scope size accepted; destruct (state_is_linear_of_suffix c x) as (u & s & split & E).
  assert (suffix : count s = 0%nat) by (apply (count_zero_suffix u); now rewrite <- split).
  assert (length s <= N)%nat by (rewrite split, app_length in size; lia).
  destruct (Rle_or_lt 1 (U c)) as [growing | fading].
  - destruct (nest_is_highest c HU opener_greater s growing suffix) as (n & e & size' & highest).
    rewrite E; apply (not_above_le _ _ _ highest), nests_not_high; [easy | lia].
  - destruct (Rle_or_lt (b c) 0); [|now apply zero_not_high_unclipped].
    destruct (zigzag_is_highest c HU opener_greater s ltac:(lra) 0%nat suffix) as (j & n & size' & highest).
    apply not_above_le with (linear c (zigzag n)); [|apply zigzags_not_high; [easy | lia]].
    rewrite E; eapply Rle_trans; [apply highest|].
    rewrite linear_app; apply linear_monotone; [easy|]. destruct j as [|[|j]]; [simpl; lra | simpl; lra | lia].
Qed.

Lemma closer_is_lowest x : x <> [] -> state c [Close] <= state c x.
Proof.
  intros (u & t & ->)%exists_last; rewrite state_app.
  pose proof (state_nonnegative c u); destruct t; simpl; relu.
Qed.

Lemma zero_not_low x : matters l x -> (length x <= N)%nat -> count x = 0%nat -> not_below Z (state c x).
Proof.
  intros [nonempty scope] size accepted.
  assert (l = SemiDyck1 \/ l = Dyck1) as [language | language] by (clear; destruct l; auto).
  { exists (state c [Close]); split; [now apply reg | now apply closer_is_lowest]. }
  rewrite language in scope; apply alive_depth in scope; rewrite accepted in scope.
  apply dyck1_iff_depth, dyck1_between_shapes in scope as ([|n] & size' & latest & earliest); [now destruct x|].
  pose proof (state_nonnegative c x); pose proof (linear_below_state c HU x 0 0 (Rle_refl 0)).
  destruct (Rle_or_lt 1 (U c)) as [growing | fading].
  - pose proof (advancing_raises c HU opener_greater _ _ growing latest 0) as lowest.
    rewrite linear_zigzag, geometric_horner in lowest.
    assert (0 <= U c * U c * geometric (U c * U c) n) by (apply Rmult_le_pos; [|apply geometric_nonnegative]; nra).
    apply (above_pair reg); relu.
  - destruct (nest_not_low _ _ _ _ _ safe language fading (S n)) as [zero | nests]; [lia | now exists 0 |].
    pose proof (advancing_lowers c HU opener_greater _ _ ltac:(lra) earliest 0).
    eapply not_below_le; [|exact nests]; lra.
Qed.

Lemma positive_not_high x : x <> [] -> (length x <= N)%nat -> not_above P (state c x).
Proof.
  intros nonempty size; apply not_above_le with (linear c (opens (length x))).
  - apply climb_is_highest; auto; lra.
  - apply safe; destruct x; [easy | simpl in *; lia].
Qed.

Lemma positive_not_low x : (length x <= N)%nat -> count x <> 0%nat -> not_below P (state c x).
Proof.
  intros size open; destruct (last_unmatched_opener x) as [|(u & v & -> & balanced)]; [easy|].
  apply not_below_le with (linear c (Open :: v)).
  { rewrite state_app; apply linear_below_state; auto using state_nonnegative. }
  apply dyck1_between_shapes in balanced as (n & size' & latest & earliest).
  rewrite app_length in size; simpl in size.
  destruct (Rle_or_lt (U c) 1) as [fading | growing].
  - apply not_below_le with (linear c (Open :: nest n)); [|apply (open_nest_not_low _ _ _ _ _ safe); [easy | lia]].
    apply advancing_lowers; auto using advances_cons.
  - apply not_below_le with (linear c (Open :: zigzag n)); [|apply (open_zigzag_not_low _ _ _ _ _ safe); [easy | lia]].
    apply advancing_raises; auto using advances_cons, Rlt_le.
Qed.

Lemma safe_shapes_suffice : right_up_to l c Z P N.
Proof.
  intros x scope size; unfold right_on; destruct (count x) eqn:E; apply inside; try apply ZP.
  - now apply zero_not_low.
  - now apply zero_not_high.
  - apply positive_not_low; [easy | lia].
  - apply positive_not_high; [apply scope | easy].
Qed.

End SafeShapes.
