package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

const (
	wakeChannel = "entrega_wake"
	// namesPerNotification keeps a payload under PostgreSQL's limit of 8,000 bytes.
	namesPerNotification = 100
	// namespaceMark tells a namespace from an endpoint's id in a notification.
	namespaceMark = "/"
	// pollEvery is how often a replica looks at its namespaces unasked, and pollEveryUnheard where it cannot listen.
	pollEvery, pollEveryUnheard = time.Second, 100 * time.Millisecond
	// listenerCheck is how long the listener trusts a silent connection.
	listenerCheck = 15 * time.Second
)

// wakeups tells a lease's holder of work that another replica has committed. It only saves time:
// the holder polls the namespace's head and the mark on the endpoint's row, and so sees all work.
// So every failure here is dropped.
type wakeups struct {
	db              *Database
	woken, arrivals chan string

	mu      sync.Mutex
	pending map[string]map[string]bool
	queued  database.Signal
}

func newWakeups(db *Database) *wakeups {
	return &wakeups{
		db: db, woken: make(chan string, 1024), arrivals: make(chan string, 1024),
		pending: map[string]map[string]bool{}, queued: database.NewSignal(),
	}
}

func (w *wakeups) Woken() <-chan string { return w.woken }

func (w *wakeups) Arrivals() <-chan string { return w.arrivals }

func (w *wakeups) Wake(session, endpointID string) { w.tell(session, endpointID) }

func (w *wakeups) Published(session, namespace string) { w.tell(session, namespaceMark+namespace) }

func (w *wakeups) poll(ctx context.Context) {
	every := pollEvery
	if !w.db.direct {
		every = pollEveryUnheard
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
			offer(w.arrivals, "")
		}
	}
}

func offer(c chan<- string, name string) {
	select {
	case c <- name:
	default:
	}
}

func (w *wakeups) tell(session, name string) {
	if !w.db.direct {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending[session] == nil {
		w.pending[session] = map[string]bool{}
	}
	w.pending[session][name] = true
	w.queued.Notify()
}

// notify sends whatever has queued during the previous send. It runs after the commit, because
// NOTIFY takes a lock on the whole server until its own transaction ends.
func (w *wakeups) notify(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.queued:
		}
		w.mu.Lock()
		pending := w.pending
		w.pending = map[string]map[string]bool{}
		w.mu.Unlock()

		var payloads []string
		for session, ids := range pending {
			for chunk := range slices.Chunk(slices.Collect(maps.Keys(ids)), namesPerNotification) {
				payloads = append(payloads, session+" "+strings.Join(chunk, " "))
			}
		}
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		_, _ = w.db.writes.Exec(bounded, `SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload`, wakeChannel, payloads)
		cancel()
	}
}

func (w *wakeups) listen(ctx context.Context, session func() string) {
	for {
		_ = w.listenOnce(ctx, session)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func (w *wakeups) listenOnce(ctx context.Context, session func() string) error {
	conn, err := pgx.ConnectConfig(ctx, w.db.users.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Listening again changes nothing, and shows that the connection still works.
	for {
		bounded, cancel := context.WithTimeout(ctx, listenerCheck)
		_, err := conn.Exec(bounded, `LISTEN `+wakeChannel)
		if err == nil {
			w.receive(bounded, conn, session)
		}
		cancel()
		if err != nil {
			return err
		}
	}
}

func (w *wakeups) receive(ctx context.Context, conn *pgx.Conn, session func() string) {
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		ids, mine := strings.CutPrefix(notification.Payload, session()+" ")
		if !mine {
			continue
		}
		for name := range strings.FieldsSeq(ids) {
			if namespace, ok := strings.CutPrefix(name, namespaceMark); ok {
				offer(w.arrivals, namespace)
			} else {
				offer(w.woken, name)
			}
		}
	}
}
