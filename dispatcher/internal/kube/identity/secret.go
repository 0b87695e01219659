package identity

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// The entries of a ledger's Secret. They are part of the stored format.
const (
	identityKey = "identity"
	pageKey     = "page"
	entriesKey  = "entries"
)

const (
	// maxIdentities bounds the Secrets with different identities that count in one namespace.
	maxIdentities = 16
	// An identity has 26 characters as Entrega makes it.
	minIdentityLength, maxIdentityLength = 16, 64
)

// page is one Secret of a namespace's ledger. Each one proves the identity.
type page struct {
	identity string
	number   int64
	// entries is a JSON array, which is decoded only when it is needed.
	entries []byte
}

// secretName differs by identity, so that a restore never finds a Secret of its name that it would skip or overwrite.
// The dispatcher's admission policy requires the prefix.
func secretName(identity string, number int64) string {
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("entrega-ledger-%x-%d", sum[:5], number)
}

func parsePage(secret *corev1.Secret) (page, error) {
	p := page{identity: string(secret.Data[identityKey]), entries: secret.Data[entriesKey]}
	number, err := strconv.ParseUint(string(secret.Data[pageKey]), 10, 31)
	p.number = int64(number)
	switch {
	case err != nil:
		return page{}, fmt.Errorf("the entry %q is not a whole number", pageKey)
	case len(p.identity) < minIdentityLength || len(p.identity) > maxIdentityLength || !isText(p.identity):
		return page{}, fmt.Errorf("the entry %q is not one that Entrega has made", identityKey)
	}
	if _, err := p.decode(); err != nil {
		return page{}, err
	}
	return p, nil
}

func (p *page) decode() ([]webhook.LedgerEntry, error) {
	var entries []webhook.LedgerEntry
	err := json.Unmarshal(p.entries, &entries)
	if err != nil || slices.ContainsFunc(entries, func(e webhook.LedgerEntry) bool { return !e.Valid() }) {
		return nil, errors.New(`the entry "` + entriesKey + `" is not a list that Entrega has written`)
	}
	return entries, nil
}

func isText(text string) bool {
	return !slices.ContainsFunc([]byte(text), func(b byte) bool { return b <= ' ' || b > '~' })
}

func newPage(identity string, number int64, entries []webhook.LedgerEntry) page {
	text, _ := json.Marshal(entries) // Its types always encode.
	return page{identity: identity, number: number, entries: text}
}

// writeTo leaves the rest of a Secret as it is.
func (p *page) writeTo(secret *corev1.Secret) {
	if secret.Labels == nil {
		secret.Labels = map[string]string{}
	}
	secret.Labels[endpoint.UseLabel] = endpoint.UseLedger
	secret.Data = map[string][]byte{identityKey: []byte(p.identity), pageKey: strconv.AppendInt(nil, p.number, 10), entriesKey: p.entries}
}

// identitiesOf returns the different ones, in order.
func identitiesOf(pages map[string]page) []string {
	var identities []string
	for _, p := range pages {
		identities = append(identities, p.identity)
	}
	slices.Sort(identities)
	identities = slices.Compact(identities)
	return identities[:min(len(identities), maxIdentities)]
}
