// Package outbox reads a table in a product's own PostgreSQL. It keeps no position: it reads what is there, and
// deletes what has been published. So the row of a slow transaction is found whenever that commits.
package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	table "github.com/entrega-dev/entrega/internal/outbox"
)

const (
	// Each row comes with the bytes of those before it, so that a read stops at broker.MaxBytes.
	readRows = `SELECT position, id::text, coalesce(left(field, 1000), ''), coalesce(left(tenant, 1000), ''), size,
			CASE WHEN size > $1 THEN left(payload, $2) ELSE payload END
		FROM (SELECT *, sum(least(size, $1)) OVER (ORDER BY position) - least(size, $1) AS before FROM (
			SELECT position, id, field::text, tenant::text, payload::text, coalesce(octet_length(payload::text), 0) AS size
			FROM %s ORDER BY position LIMIT $3) AS first) AS sized
		WHERE before < $4 ORDER BY position`
	// The commit need not be durable, since a row that comes back has the same key. The id is compared because
	// a position is given out again after a failover.
	deleteRows = `DELETE FROM %s WHERE position = ANY($1::bigint[]) AND (position, id) IN (SELECT * FROM unnest($1::bigint[], $2::uuid[]))
		AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL`
	trySleep = `SELECT pg_try_advisory_lock(` + table.SleepLock + `, $1::text::regclass::oid::int)`
	wake     = `SELECT pg_advisory_unlock(` + table.SleepLock + `, $1::text::regclass::oid::int)`
	// Beyond what is quick to count, the positions give an estimate.
	checkTable = `SELECT current_setting('transaction_read_only') = 'on', has_table_privilege($1::text, 'DELETE'),
		(SELECT CASE WHEN count(*) < 10000 THEN count(*) ELSE (SELECT max(position) - min(position) + 1 FROM %[1]s) END
		FROM (SELECT FROM %[1]s ORDER BY position LIMIT 10000) AS first)`
)

// These space the reads of an empty table while the reader may not sleep.
const minPause, maxPause = 2 * time.Millisecond, 100 * time.Millisecond

type consumer struct {
	server       *broker.Server
	conn         *pgx.Conn
	table        string
	maxBodyBytes int
	// notified is true if a commit has been announced since the last read began.
	notified bool
	// asleep is true while this connection holds the lock that makes writers notify.
	asleep bool

	positions []int64
	ids       []string
	// undeleted is the first row of a batch of which none could be deleted.
	undeleted string
}

// NewConsumer implements broker.NewConsumer.
func NewConsumer(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
	config, err := newConfig(s)
	if err != nil {
		return nil, err
	}
	c := &consumer{server: s, table: table.Quote(s.Name), maxBodyBytes: who.MaxBodyBytes}
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { c.notified = true }
	config.MaxProtocolMessageBodyLen = max(who.MaxBodyBytes, broker.KeptBytes)*4 + 1<<20
	if c.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, classify(s, err)
	}
	setUp := "LISTEN " + table.Channel
	// Such a server may hold any bytes, and would refuse to send a row that is not UTF-8 as that.
	if c.conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		setUp += "; SET client_encoding = 'SQL_ASCII'"
	}
	if _, err := c.conn.PgConn().Exec(ctx, setUp).ReadAll(); err != nil {
		s.Close(c)
		return nil, classify(s, err)
	}
	return c, nil
}

func (c *consumer) Close() { _ = c.conn.Close(context.Background()) }

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	for began, pause := time.Now(), minPause; ; pause = min(2*pause, maxPause) {
		if messages, err = c.read(ctx); err != nil || len(messages) > 0 || time.Since(began) >= broker.IdleWait {
			break
		}
		if err = c.await(ctx, pause); err != nil {
			break
		}
	}
	if err == nil && len(messages) > 0 && c.asleep {
		err = c.conn.QueryRow(ctx, wake, c.table).Scan(nil)
		c.asleep = false
	}
	return messages, classify(c.server, err)
}

// await returns when the table should be read again. The lock cannot be had while a transaction that will not
// notify is open, and the table is then polled. Once it has been taken, one more read finds all of their rows.
func (c *consumer) await(ctx context.Context, pause time.Duration) error {
	if c.asleep {
		pause = broker.IdleWait
	} else if err := c.conn.QueryRow(ctx, trySleep, c.table).Scan(&c.asleep); err != nil || c.asleep {
		return err
	}
	if c.notified {
		return nil
	}
	idle, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	if err := c.conn.PgConn().WaitForNotification(idle); idle.Err() == nil {
		return err
	}
	return ctx.Err()
}

func (c *consumer) read(ctx context.Context) (messages []broker.Incoming, err error) {
	c.notified, c.positions, c.ids = false, nil, nil
	rows, err := c.conn.Query(ctx, fmt.Sprintf(readRows, c.table), c.maxBodyBytes, broker.KeptBytes, broker.MaxMessages, broker.MaxBytes)
	if err != nil {
		return nil, err
	}
	var position int64
	var id, field, tenant string
	var size int
	var payload []byte
	_, err = pgx.ForEachRow(rows, []any{&position, &id, &field, &tenant, &size, &payload}, func() error {
		c.positions, c.ids = append(c.positions, position), append(c.ids, id)
		messages = append(messages, broker.Incoming{
			Body: payload, Size: max(size, len(payload)), Headers: map[string]string{"field": field, "tenant": tenant}, Identity: id, IsRow: true,
		})
		return nil
	})
	if err == nil && len(c.ids) > 0 && c.ids[0] == c.undeleted {
		return nil, broker.Refusef(broker.Credentials, "rows can be read but not deleted; check the table's row security and triggers")
	}
	return messages, err
}

func (c *consumer) Acknowledge(ctx context.Context) error {
	tag, err := c.conn.Exec(ctx, fmt.Sprintf(deleteRows, c.table), c.positions, c.ids)
	// Another reader may have been quicker, which the next read shows.
	if err == nil && tag.RowsAffected() == 0 && len(c.ids) > 0 {
		c.undeleted = c.ids[0]
	}
	return classify(c.server, err)
}

func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	var readOnly, mayDelete bool
	switch err := c.conn.QueryRow(ctx, fmt.Sprintf(checkTable, c.table), c.table).Scan(&readOnly, &mayDelete, &backlog); {
	case err != nil:
		return 0, classify(c.server, err)
	case readOnly:
		return 0, errReadOnly
	case !mayDelete:
		return 0, errNoRights
	}
	return backlog, nil
}
