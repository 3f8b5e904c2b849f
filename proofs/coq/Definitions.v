(** Every notion that Theorems.v speaks of. To know what is proved, read these two files.

    Numbers of definitions are those of El-Naggar, Ryzhikov, Daviaud, Madhyastha and Weyde,
    "Formal and Empirical Studies of Counting Behaviour in ReLU RNNs", PMLR 217, 2023. *)

From Coq Require Export Reals List.
Export ListNotations.

(** * Strings *)

Inductive token := Open | Close.
Notation word := (list token).

Definition opens (n : nat) : word := repeat Open n.
Definition closes (n : nat) : word := repeat Close n.
Definition nest (n : nat) : word := opens n ++ closes n.
Fixpoint zigzag (n : nat) : word :=
  match n with O => [] | S n => Open :: Close :: zigzag n end.

(** * Machines *)

(** Definitions 1 and 2: a SINC is its update function [u]. [pred 0] is 0. *)
Inductive update := Increment | Decrement.

Fixpoint sinc_from {Sigma : Type} (u : Sigma -> update) (k : nat) (x : list Sigma) : nat :=
  match x with
  | [] => k
  | t :: x => sinc_from u (match u t with Increment => S k | Decrement => pred k end) x
  end.

Definition sinc_output {Sigma : Type} (u : Sigma -> update) (x : list Sigma) : nat := sinc_from u 0 x.
Definition sinc_accepts {Sigma : Type} (u : Sigma -> update) (x : list Sigma) : Prop := sinc_output u x = 0.

(** Definition 3. *)
Definition semi_dyck1_counter (t : token) : update :=
  match t with Open => Increment | Close => Decrement end.

Notation count := (sinc_output semi_dyck1_counter).

(** Dyck-1's machine is the same counter, but dead ([None]) once a closer has no opener. *)
Fixpoint depth_from (k : nat) (x : word) : option nat :=
  match x with
  | [] => Some k
  | Open :: x => depth_from (S k) x
  | Close :: x => match k with O => None | S k => depth_from k x end
  end.

Notation depth := (depth_from 0).
Definition alive (x : word) : Prop := depth x <> None.

(** * Grammars *)

(** s -> empty | (s)s *)
Inductive dyck1 : word -> Prop :=
| dyck1_empty : dyck1 []
| dyck1_pair s s' : dyck1 s -> dyck1 s' -> dyck1 (Open :: s ++ Close :: s').

(** Definition 4: s -> empty | (s)s | s)s *)
Inductive semi_dyck1 : word -> Prop :=
| semi_dyck1_empty : semi_dyck1 []
| semi_dyck1_pair s s' : semi_dyck1 s -> semi_dyck1 s' -> semi_dyck1 (Open :: s ++ Close :: s')
| semi_dyck1_closer s s' : semi_dyck1 s -> semi_dyck1 s' -> semi_dyck1 (s ++ Close :: s').

(** * Cells *)

Open Scope R_scope.

(** Definition 6. A vector is a function from indices, of which those below [inputs] are read. *)
Record rnn := Rnn {
  inputs : nat;
  encoding : token -> nat -> R;
  input_weights : nat -> R;
  recurrent_weight : R;
  input_bias : R
}.

Fixpoint dot (n : nat) (x y : nat -> R) : R :=
  match n with O => 0 | S n => dot n x y + x n * y n end.

Definition weighted_input (r : rnn) (t : token) : R := dot (inputs r) (input_weights r) (encoding r t).

Definition rnn_output (r : rnn) (x : word) : R :=
  fold_left (fun h t => Rmax 0 (weighted_input r t + recurrent_weight r * h + input_bias r)) x 0.

Definition rnn_accepts (r : rnn) (x : word) : Prop := rnn_output r x = 0.

(** The three numbers that a network comes down to. The coercion lets [a r] stand for the paper's a_R. *)
Record cell := Cell { a : R; b : R; U : R }.

Coercion cell_of (r : rnn) : cell := {|
  a := weighted_input r Open + input_bias r;
  b := weighted_input r Close + input_bias r;
  U := recurrent_weight r
|}.

Definition drive (c : cell) (t : token) : R := match t with Open => a c | Close => b c end.

Fixpoint state_from (c : cell) (h : R) (x : word) : R :=
  match x with [] => h | t :: x => state_from c (Rmax 0 (U c * h + drive c t)) x end.

Notation state c := (state_from c 0).

(** The state with the ReLU left out. *)
Fixpoint linear_from (c : cell) (h : R) (x : word) : R :=
  match x with [] => h | t :: x => linear_from c (U c * h + drive c t) x end.

Notation linear c := (linear_from c 0).

(** Definition 7: the Counter Indicator Conditions. *)
Definition counting (c : cell) : Prop := a c = - b c /\ 0 < a c /\ U c = 1.

(** 1 + q + ... + q^(n-1) *)
Fixpoint geometric (q : R) (n : nat) : R :=
  match n with O => 0 | S n => geometric q n + q ^ n end.

(** * Readouts *)

Inductive language := SemiDyck1 | Dyck1.

(** The prefixes after which the readout must agree with the machine. *)
Definition matters (l : language) (x : word) : Prop :=
  x <> [] /\ match l with SemiDyck1 => True | Dyck1 => alive x end.

(** A sigmoid output is on when its logit is at least 0. *)
Record output := Output { weight : R; bias : R }.
Definition on (o : output) (h : R) : Prop := 0 <= weight o * h + bias o.
Definition switch_point (o : output) : R := - bias o / weight o.

(** A readout is reduced to two zones: the states [Z] that are right at count 0, and the states [P] that are right at
    a positive count. Either end of either may be open, closed or absent, and either may be empty. *)
Definition interval (I : R -> Prop) : Prop := forall x y z, I x -> I z -> x <= y <= z -> I y.
Definition disjoint (I J : R -> Prop) : Prop := forall h, I h -> J h -> False.
Definition zones (Z P : R -> Prop) : Prop := interval Z /\ interval P /\ disjoint Z P.

Definition zone_at (Z P : R -> Prop) (k : nat) : R -> Prop := match k with O => Z | S _ => P end.

Definition right_on (c : cell) (Z P : R -> Prop) (x : word) : Prop := zone_at Z P (count x) (state c x).

Definition right_up_to (l : language) (c : cell) (Z P : R -> Prop) (N : nat) : Prop :=
  forall x, matters l x -> (length x <= N)%nat -> right_on c Z P x.

Definition always_right (l : language) (c : cell) (Z P : R -> Prop) : Prop :=
  forall x, matters l x -> right_on c Z P x.

(** * Shortest failures *)

(** A cell that starts like a counter. *)
Record regular (l : language) (c : cell) (Z P : R -> Prop) : Prop := {
  opener_positive : 0 < a c;
  memory_positive : 0 < U c;
  closer_lowers : state c [Open; Close] < a c;
  right_on_pair : Z (state c [Open; Close]);
  right_on_opener : P (a c);
  right_on_two_openers : P (state c [Open; Open]);
  right_on_closer : l = SemiDyck1 -> Z (state c [Close])
}.

Definition not_above (I : R -> Prop) (h : R) : Prop := exists y, I y /\ h <= y.
Definition not_below (I : R -> Prop) (h : R) : Prop := exists y, I y /\ y <= h.

(** No shape of at most [N] tokens has passed the one bound that it is watched for. *)
Record shapes_safe (l : language) (c : cell) (Z P : R -> Prop) (N : nat) : Prop := {
  nest_not_high : 1 <= U c ->
    forall n, (1 <= n /\ 2 * n <= N)%nat -> not_above Z (linear c (nest n));
  zigzag_not_high : U c < 1 ->
    forall n, (1 <= n /\ 2 * n <= N)%nat -> not_above Z (linear c (zigzag n));
  closed_zigzag_not_high : l = SemiDyck1 -> 0 < b c ->
    forall n, (2 * n + 1 <= N)%nat -> not_above Z (linear c (Close :: zigzag n));
  climb_not_high :
    forall n, (1 <= n <= N)%nat -> not_above P (linear c (opens n));
  open_zigzag_not_low : 1 < U c ->
    forall n, (2 * n + 1 <= N)%nat -> not_below P (linear c (Open :: zigzag n));
  open_nest_not_low : U c <= 1 ->
    forall n, (2 * n + 1 <= N)%nat -> not_below P (linear c (Open :: nest n));
  nest_not_low : l = Dyck1 -> U c < 1 ->
    forall n, (1 <= n /\ 2 * n <= N)%nat -> Z 0 \/ not_below Z (linear c (nest n))
}.

(** From [first] on, an index is safe if a later one is. *)
Definition stays_past (first : nat) (safe : nat -> Prop) : Prop :=
  forall n m, (first <= n <= m)%nat -> safe m -> safe n.
