package endpoint

// UseLedger is the value of UseLabel on the Secrets in which the dispatcher keeps a namespace's identity, revocations and erasures.
const UseLedger = "ledger"
