// Package migrate opens a store of any released format, and converts format 1 into format 2 while that serves.
// Later formats only add to format 2, and need nothing but their SQL.
//
// Opening switches the schema and converts the events that have a delivery waiting. Run converts the
// rest, newest first, and ConvertID and ConvertKeys single events ahead of it. Format 1's rows never
// change, and an event is converted whole, under its namespace's lock, only if it is absent and lies at
// or below the namespace's unconverted mark. So any step may be repeated, by any replica.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Options are what a migration needs besides the store.
type Options struct {
	Clock  clock.Clock
	Logger logr.Logger
}

// Migration is an open database, with whatever it has left to convert. It is also the store's Converter.
type Migration struct {
	database.Database
	Options

	sql     schema.SQL
	format1 schema.Format1
	// current reads format 2, and old format 1.
	current, old database.Querier
	// discard removes format 1's history.
	discard func(context.Context) error
	// unfinished has the namespaces that were last seen with history to convert.
	unfinished atomic.Pointer[[]schema.Namespace]

	stop    context.CancelFunc
	running sync.WaitGroup
}

var errConverting = errors.New(`the store's history is still being converted after an upgrade; ` +
	`try again once the dispatcher has logged "` + finishedMessage + `"`)

// refuseEarlier leaves upgrades to the dispatcher. Format 0 is an empty database.
func refuseEarlier(format int64) error {
	if format > 0 && format < currentFormat {
		return fmt.Errorf("the store has format %d; start this release's dispatcher on it first, which upgrades it", format)
	}
	return nil
}

func newMigration(db database.Database, opts Options) *Migration {
	sql := schema.SQL{Dialect: db.Dialect()}
	return &Migration{
		Database: db, Options: opts, sql: sql, format1: schema.Format1{SQL: sql}, current: db.Reader(database.ForSending), stop: func() {},
	}
}

// refresh reads the namespaces that have history to convert.
func (m *Migration) refresh(ctx context.Context) ([]schema.Namespace, error) {
	var unfinished []schema.Namespace
	if err := m.current.Run(ctx, m.sql.NamespacesUnconverted(&unfinished)); err != nil {
		return nil, err
	}
	m.unfinished.Store(&unfinished)
	return unfinished, nil
}

func unconverted(n *schema.Namespace) schema.Span { return n.Span().UpTo(n.Unconverted) }

// ignoreIfFinished drops an error of reading format 1 if a peer has meanwhile finished, and has discarded format 1.
func (m *Migration) ignoreIfFinished(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if unfinished, refreshErr := m.refresh(ctx); refreshErr == nil && len(unfinished) == 0 {
		return nil
	}
	return fmt.Errorf("converting history from format 1: %w", err)
}

// waitingPage is how many waiting deliveries are listed at a time.
const waitingPage = 4096

// convertWaiting must precede any lane's first read. Each replica does it at each start, so none
// depends on another having got to the end.
func (m *Migration) convertWaiting(ctx context.Context) error {
	unfinished, err := m.refresh(ctx)
	if err != nil || len(unfinished) == 0 {
		return err
	}
	m.Logger.Info("Converting the deliveries that wait from format 1")
	for i := range unfinished {
		for sp, more := unfinished[i].Span(), true; more && err == nil; {
			var events []int64
			if err = m.old.Run(ctx, m.format1.Waiting(&sp, waitingPage, &events)); err == nil {
				more = len(events) == waitingPage
				err = m.convertBelowMark(ctx, &unfinished[i], events)
			}
		}
	}
	return m.ignoreIfFinished(ctx, err)
}

func (m *Migration) convertBelowMark(ctx context.Context, n *schema.Namespace, events []int64) error {
	return m.convert(ctx, n.Name, slices.DeleteFunc(events, func(event int64) bool { return event > n.Unconverted }), unthrottled)
}

// ConvertID implements reader.Converter.
func (m *Migration) ConvertID(ctx context.Context, id string) error {
	unfinished := *m.unfinished.Load()
	if len(unfinished) == 0 {
		return nil
	}
	var events []int64
	if err := m.old.Run(ctx, m.format1.EventOfID(id, &events)); err != nil || len(events) == 0 {
		return m.ignoreIfFinished(ctx, err)
	}
	i, found := slices.BinarySearchFunc(unfinished, schema.NamespaceOf(events[0]), func(n schema.Namespace, number int64) int {
		return cmp.Compare(n.Number, number)
	})
	if !found {
		return nil
	}
	return m.ignoreIfFinished(ctx, m.convertBelowMark(ctx, &unfinished[i], events))
}

// ConvertKeys implements reader.Converter.
func (m *Migration) ConvertKeys(ctx context.Context, namespace string, publications []webhook.Publication) error {
	unfinished := *m.unfinished.Load()
	i := slices.IndexFunc(unfinished, func(n schema.Namespace) bool { return n.Name == namespace })
	if i < 0 {
		return nil
	}
	// The publish has its own commit to wait for, and its caller is promised an answer within 5 s.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	keys := map[string][]string{}
	for j := range publications {
		if p := &publications[j]; p.IdempotencyKey != "" {
			keys[p.Tenant] = append(keys[p.Tenant], p.IdempotencyKey)
		}
	}
	var events []int64
	statements := make([]database.Statement, 0, len(keys))
	for tenant, list := range keys {
		statements = append(statements, m.format1.EventsByKey(unconverted(&unfinished[i]), tenant, list, &events))
	}
	err := m.old.Run(ctx, statements...)
	if err == nil {
		err = m.convert(ctx, namespace, events, unthrottled)
	}
	return m.ignoreIfFinished(ctx, err)
}

// checkRoom refuses a migration that might not fit. Format 2 mostly takes far less than format 1,
// but nearly as much for payloads that do not compress, and new events arrive meanwhile.
func checkRoom(size, room int64, remedy string) error {
	const mebibyte, margin = 1 << 20, 16 << 20
	if needed := size + margin; room < needed {
		return fmt.Errorf("upgrading the store to format 2 needs %d MiB of free space, and there are %d MiB; the store is unchanged, so %s, "+
			"or go back to the previous release and shorten its retention", (needed+mebibyte-1)/mebibyte, max(room, 0)/mebibyte, remedy)
	}
	return nil
}

// refuseUnfinished closes a database whose history is not all in format 2.
func refuseUnfinished(ctx context.Context, db database.Database) (database.Database, error) {
	unfinished, err := newMigration(db, Options{}).refresh(ctx)
	if err == nil && len(unfinished) > 0 {
		err = errConverting
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
