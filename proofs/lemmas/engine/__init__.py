"""What a lemma is, and how one is put to a solver. No mathematics about cells is here."""
