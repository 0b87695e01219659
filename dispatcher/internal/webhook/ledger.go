package webhook

import "strings"

// LedgerKind is what a ledger entry records. The values are part of the stored format.
type LedgerKind string

// The kinds. A revocation has no subject, an event's erasure has the event's id, a tag's has a digest, and the others have a tenant.
const (
	Revocation    LedgerKind = "revocation"
	Suspension    LedgerKind = "suspension"
	TenantErasure LedgerKind = "erasure"
	Offboarding   LedgerKind = "offboarding"
	EventErasure  LedgerKind = "event"
	TagErasure    LedgerKind = "tag"
)

// LedgerEntry is the latest act of one kind on one subject. A namespace's ledger is kept both in the store and in
// Kubernetes, so an entry that only Kubernetes has shows what a restored database has forgotten.
type LedgerEntry struct {
	Kind    LedgerKind `json:"kind"`
	Subject string     `json:"subject,omitempty"`
	// At is in Unix microseconds. It grows with each act on the subject, whatever the clock does.
	At int64 `json:"at"`
	// Lifted is true of a suspension that has ended.
	Lifted bool `json:"lifted,omitempty"`
}

// Valid reports whether an entry that was read from Kubernetes could have been recorded.
func (e *LedgerEntry) Valid() bool {
	return e.At > 0 && (e.Subject == "") == (e.Kind == Revocation) && !strings.ContainsRune(string(e.Kind)+e.Subject, 0)
}
