package schema

var ledgerTable = newTable("ledger", "namespace:t kind:t subject:t at offered lifted page position")
