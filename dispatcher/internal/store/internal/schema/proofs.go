package schema

var proofsTable = newTable("namespace_proofs", "name:t proof:t namespace:t bound_at")
