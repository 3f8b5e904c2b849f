(** A cell that meets the Counter Indicator Conditions holds the count, scaled by a. *)

From Coq Require Import Lia Lra.
From Sinc Require Import Definitions Counters States.

Section Counting.
Variable c : cell.
Hypothesis cics : counting c.

(** The offset [h - a * count] moves only towards 0: up when the ReLU clips, down on a closer at count 0. *)
Lemma offset_stays_within low high x : low <= 0 <= high -> forall h k,
  low <= h - a c * INR k <= high -> low <= state_from c h x - a c * INR (count_from k x) <= high.
Proof.
  destruct cics as (Hb & Ha & HU); intros bounds.
  induction x as [|t x IH]; intros h k H; [easy|].
  cbn [state_from sinc_from]; apply IH; clear IH; rewrite HU.
  destruct t; [|destruct k]; cbn [drive semi_dyck1_counter pred]; rewrite ?S_INR in *;
    try pose proof (pos_INR k); simpl INR in *; split; relu.
Qed.

Lemma state_is_scaled_count x : state c x = a c * INR (count x).
Proof. pose proof (offset_stays_within 0 0 x ltac:(lra) 0 0%nat); unfold sinc_output; simpl in *; lra. Qed.

(** On a string that is not dead no closer comes at count 0, so the offset never falls. *)
Lemma offset_never_falls low x : forall h j k,
  depth_from j x = Some k -> low <= h - a c * INR j -> low <= state_from c h x - a c * INR k.
Proof.
  destruct cics as (Hb & Ha & HU); induction x as [|[] x IH]; cbn [state_from depth_from drive]; intros h j k D H.
  - now injection D as <-.
  - apply (IH _ _ _ D); clear IH; rewrite HU, S_INR; relu.
  - destruct j; [easy|]. apply (IH _ _ _ D); clear IH; rewrite HU, S_INR in *; relu.
Qed.

Lemma right_from_any_start l (Z P : R -> Prop) h0 :
  let least := match l with SemiDyck1 => Rmin h0 0 | Dyck1 => h0 end in
  interval Z -> Z (Rmax 0 least) -> Z (Rmax 0 h0) -> (forall h, a c + least <= h -> P h) ->
  forall x, matters l x -> zone_at Z P (count x) (state_from c h0 x).
Proof.
  intros least HZ low high above x [nonempty scope].
  assert (offset : Rmin h0 0 <= state_from c h0 x - a c * INR (count x) <= Rmax 0 h0).
  { apply offset_stays_within; simpl; rewrite ?Rmult_0_r, ?Rminus_0_r; auto using Rmin_l, Rmin_r, Rmax_l, Rmax_r. }
  assert (floor : least <= state_from c h0 x - a c * INR (count x)).
  { destruct l; [easy|]. apply (offset_never_falls _ _ _ _ _ (alive_depth x scope)); unfold least; simpl; lra. }
  assert (0 <= state_from c h0 x) by (destruct x; [easy | simpl; apply state_from_nonnegative, Rmax_l]).
  destruct (count x) as [|k].
  - apply (HZ _ _ _ low high); simpl in *; split; [apply Rmax_lub|]; lra.
  - apply above; rewrite S_INR in floor; pose proof (pos_INR k); destruct cics as (_ & Ha & _); nra.
Qed.

End Counting.
