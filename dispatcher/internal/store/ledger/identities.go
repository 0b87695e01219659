package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The kinds of proof. A UID comes only from the API server, so knowing an old one claims nothing.
const (
	uidProof      = "uid:"
	identityProof = "identity:"
	// absentProof matches nothing. It binds a history whose namespace was gone before it could be bound.
	absentProof = "absent:"
)

// joinTimeout bounds a transaction that may move a whole history.
const joinTimeout = 10 * time.Minute

// Identities keeps apart the histories of namespaces that have had the same name. One of them has the name in the
// store, and the others are set aside: they are neither shown nor sent, and expire as usual.
type Identities struct{ db *reader.DB }

// NewIdentities returns the identities of a store's namespaces.
func NewIdentities(db *reader.DB) *Identities { return &Identities{db} }

// Evidence is what a namespace in Kubernetes shows of itself.
type Evidence struct {
	// UID is empty if it has not been read.
	UID string
	// Identities are the random texts in its ledger's Secrets, which a backup carries.
	Identities []string
}

func (e Evidence) proofs() (proofs []string) {
	if e.UID != "" {
		proofs = append(proofs, uidProof+e.UID)
	}
	for _, identity := range e.Identities {
		proofs = append(proofs, identityProof+identity)
	}
	return proofs
}

// Binding is how a namespace stands to the histories of its name.
type Binding struct {
	// Identity is what its ledger's Secrets should hold. It is empty until the evidence is known to own the history.
	Identity string
	// Exists is false if the store has nothing under the name.
	Exists bool
	// SetAside names the history that Bind has set aside, and Joined those that it has brought back.
	SetAside string
	Joined   []string
}

// identityOf returns the first identity of the history that has the name.
func identityOf(name string, stored []schema.Proof) string {
	for _, p := range stored {
		if identity, is := strings.CutPrefix(p.Text, identityProof); is && p.History == name {
			return identity
		}
	}
	return ""
}

// Check only reads. It gives an Identity if there is evidence, and all of it is bound to the history that has the name.
func (s *Identities) Check(ctx context.Context, name string, evidence Evidence) (Binding, error) {
	var stored []schema.Proof
	var n schema.Namespace
	if err := s.db.Run(ctx, s.db.SQL.Proofs(name, &stored), s.db.SQL.Namespace(name, &n)); err != nil {
		return Binding{}, database.Unavailable(err)
	}
	binding, proofs := Binding{Exists: n.Number != 0}, evidence.proofs()
	unbound := func(proof string) bool { return !slices.Contains(stored, schema.Proof{Text: proof, History: name}) }
	if len(proofs) > 0 && !slices.ContainsFunc(proofs, unbound) {
		binding.Identity = identityOf(name, stored)
	}
	return binding, nil
}

// Bind gives the name to the histories that the evidence owns, joined if there are several, or else to a new one.
// A history that has never been bound, as after an upgrade, belongs to the first namespace that comes.
func (s *Identities) Bind(ctx context.Context, name string, evidence Evidence) (binding Binding, err error) {
	err = s.change(ctx, name, func(c *identityChange) error {
		proofs := evidence.proofs()
		var ownsCurrent bool
		binding = Binding{Exists: true}
		for _, p := range c.proofs {
			switch {
			case !slices.Contains(proofs, p.Text):
			case p.History == name:
				ownsCurrent = true
			case !slices.Contains(binding.Joined, p.History):
				binding.Joined = append(binding.Joined, p.History)
			}
		}
		if c.isBound() && !ownsCurrent {
			if binding.SetAside, err = c.startEmpty(); err != nil {
				return err
			}
		}
		for _, history := range binding.Joined {
			if err := c.join(history); err != nil {
				return err
			}
		}
		binding.Identity, err = c.addProofs(proofs)
		return err
	})
	return binding, err
}

// NoteAbsent keeps a history that has never been bound from going to the next namespace that has the name.
func (s *Identities) NoteAbsent(ctx context.Context, name string) error {
	var stored []schema.Proof
	if err := s.db.Run(ctx, s.db.SQL.Proofs(name, &stored)); err != nil || len(stored) > 0 {
		return database.Unavailable(err)
	}
	return s.change(ctx, name, func(c *identityChange) error {
		if c.isBound() {
			return nil
		}
		return c.tx.Send(c.ctx, c.sql.AddProof(name, absentProof, c.now))
	})
}

// Adopt joins the history that was set aside last to the one that has the name.
func (s *Identities) Adopt(ctx context.Context, name string) error {
	aside, err := s.SetAside(ctx, name)
	if err != nil {
		return err
	}
	if len(aside) == 0 {
		return webhook.Errorf(webhook.NotFound, "no history of the namespace %q is set aside; "+
			"one is when a dispatcher first sees a key, an endpoint or a request of a namespace that was made again", name)
	}
	return s.change(ctx, name, func(c *identityChange) error { return c.join(aside[len(aside)-1]) })
}

// SetAside returns the names of the histories of a name that are set aside, oldest first.
func (s *Identities) SetAside(ctx context.Context, name string) (names []string, err error) {
	var stored []schema.Proof
	err = s.db.Run(ctx, s.db.SQL.Proofs(name, &stored))
	for _, p := range stored {
		if p.History != name && !slices.Contains(names, p.History) {
			names = append(names, p.History)
		}
	}
	return names, database.Unavailable(err)
}

// Names returns the names of the histories that are not set aside.
func (s *Identities) Names(ctx context.Context) (names []string, err error) {
	var all []schema.Namespace
	err = s.db.Run(ctx, s.db.SQL.AllNamespaces(&all))
	for _, n := range all {
		if !webhook.IsSetAside(n.Name) {
			names = append(names, n.Name)
		}
	}
	return names, database.Unavailable(err)
}

// change runs fn under the lock of the history that has the name. It goes past the writer, whose transactions
// must be short and rely on a name keeping its row.
func (s *Identities) change(ctx context.Context, name string, fn func(*identityChange) error) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	return database.Unavailable(s.db.Database.Write(ctx, func(tx database.Tx) (err error) {
		c := &identityChange{ctx: ctx, tx: tx, sql: s.db.SQL, codec: s.db.Codec, now: s.db.Clock.Now(), name: name}
		if c.current, err = c.lockOrCreate(name); err != nil {
			return err
		}
		if err := tx.Run(ctx, s.db.SQL.Proofs(name, &c.proofs)); err != nil {
			return err
		}
		return fn(c)
	}))
}

// identityChange is one transaction on the histories of a name.
type identityChange struct {
	ctx   context.Context
	tx    database.Tx
	sql   schema.SQL
	codec *schema.Codec
	now   time.Time
	name  string
	// current is the history that has the name. proofs are as the transaction found them.
	current *schema.Namespace
	proofs  []schema.Proof
}

func (c *identityChange) isBound() bool {
	return slices.ContainsFunc(c.proofs, func(p schema.Proof) bool { return p.History == c.name })
}

func (c *identityChange) lockOrCreate(name string) (*schema.Namespace, error) {
	// Another replica may take the next number first, and then the loop tries the one after.
	for {
		var rows []schema.Namespace
		if err := c.tx.Run(c.ctx, c.sql.Namespaces([]string{name}, true, &rows)); err != nil {
			return nil, err
		}
		if len(rows) == 1 {
			return &rows[0], nil
		}
		if err := c.tx.Send(c.ctx, c.sql.CreateNamespace(name)); err != nil {
			return nil, err
		}
	}
}

// setAside takes the name from the current history.
func (c *identityChange) setAside() error {
	// The converter finds a namespace by its name.
	if c.current.Unconverted != 0 {
		return reader.ErrConverting
	}
	return c.tx.Send(c.ctx, c.sql.RenameNamespace(c.current, webhook.SetAsideName(c.name, c.current.Number))...)
}

// startEmpty gives the name to a new history, and returns the name that the old one gets.
func (c *identityChange) startEmpty() (aside string, err error) {
	if err := c.setAside(); err != nil {
		return "", err
	}
	aside = c.current.Name
	c.current, err = c.lockOrCreate(c.name)
	return aside, err
}

// join makes one history of the current one and one that is set aside. The later of the two is left empty.
func (c *identityChange) join(history string) error {
	if !slices.ContainsFunc(c.proofs, func(p schema.Proof) bool { return p.History == history }) {
		return errors.New("another process has just joined the history")
	}
	earlier, err := c.lockOrCreate(history)
	if err != nil {
		return err
	}
	if err := c.setAside(); err != nil {
		return err
	}
	later := c.current
	if later.Number < earlier.Number {
		earlier, later = later, earlier
	}
	if err := c.sql.Join(c.ctx, c.tx, c.codec, later, earlier); err != nil {
		return err
	}
	c.current = earlier
	return c.tx.Send(c.ctx, c.sql.RenameNamespace(earlier, c.name)...)
}

// addProofs binds proofs to the current history, with a new identity if it has none, and returns its identity.
func (c *identityChange) addProofs(proofs []string) (string, error) {
	var statements []schema.Statement
	for _, proof := range proofs {
		statements = append(statements, c.sql.AddProof(c.name, proof, c.now))
	}
	var stored []schema.Proof
	if err := c.tx.Run(c.ctx, append(statements, c.sql.Proofs(c.name, &stored))...); err != nil {
		return "", err
	}
	if identity := identityOf(c.name, stored); identity != "" {
		return identity, nil
	}
	identity := rand.Text()
	return identity, c.tx.Send(c.ctx, c.sql.AddProof(c.name, identityProof+identity, c.now))
}
