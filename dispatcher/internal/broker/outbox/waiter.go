package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	table "github.com/entrega-dev/entrega/internal/outbox"
)

const (
	describeSession = `SELECT pg_backend_pid(), current_setting('max_prepared_transactions')::int > 0`
	takeSleepLock   = `SELECT pg_try_advisory_lock(` + table.SleepLock + `, $1::text::regclass::oid::int)`
	freeSleepLock   = `SELECT pg_advisory_unlock(` + table.SleepLock + `, $1::text::regclass::oid::int)`
)

// These space the reads of an empty table while the reader does not hold the sleep lock.
const minPause, maxPause = 2 * time.Millisecond, 100 * time.Millisecond

// waiter decides when an empty table is read again. While it holds the sleep lock, the table's trigger notifies it
// of each commit. Otherwise it polls.
type waiter struct {
	conn  *pgx.Conn
	table string
	// mayLock is false where holding the sleep lock would do harm.
	mayLock bool
	locked  bool
	// notified is true if a commit has been announced since the last read began.
	notified bool
	pause    time.Duration
}

// start listens for commits, except in two cases. A transaction that has notified cannot be prepared, so on a server
// that allows PREPARE TRANSACTION the trigger must stay silent. And a pooler's connection to the server outlives
// this one, with its locks and its LISTEN. A pooler shows itself by greeting with a process id of its own making.
func (w *waiter) start(ctx context.Context, conn *pgx.Conn) error {
	var pid int64
	var mayPrepare bool
	if err := conn.QueryRow(ctx, describeSession).Scan(&pid, &mayPrepare); err != nil {
		return err
	}
	w.conn, w.mayLock = conn, !mayPrepare && pid == int64(conn.PgConn().PID())
	if !w.mayLock {
		return nil
	}
	_, err := conn.Exec(ctx, "LISTEN "+table.Channel)
	return err
}

// await returns when the table should be read again. The lock cannot be had while a transaction that will not
// notify is open, and the table is then polled. Once it has been taken, one more read finds all of their rows.
func (w *waiter) await(ctx context.Context) error {
	if w.mayLock && !w.locked {
		if err := w.conn.QueryRow(ctx, takeSleepLock, w.table).Scan(&w.locked); err != nil || w.locked {
			return err
		}
	}
	if w.notified {
		return nil
	}
	pause := broker.IdleWait
	if !w.locked {
		pause, w.pause = w.pause, min(2*w.pause, maxPause)
	}
	idle, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	if err := w.conn.PgConn().WaitForNotification(idle); idle.Err() == nil {
		return err
	}
	return ctx.Err()
}

// wake follows a read that found rows. It frees the lock, so that a busy table's commits do not notify.
func (w *waiter) wake(ctx context.Context) error {
	w.pause = minPause
	if !w.locked {
		return nil
	}
	w.locked = false
	return w.conn.QueryRow(ctx, freeSleepLock, w.table).Scan(nil)
}
