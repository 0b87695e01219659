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
	readRows = `SELECT position, id::text, left(field, $5), left(tenant, $5), size,
			CASE WHEN size > $1 THEN left(payload, $2) ELSE payload END
		FROM (SELECT *, sum(least(size, $1)) OVER (ORDER BY position) - least(size, $1) AS before FROM (
			SELECT position, id, field::text, tenant::text, payload::text, coalesce(octet_length(payload::text), 0) AS size
			FROM %s ORDER BY position LIMIT $3) AS first) AS sized
		WHERE before < $4 ORDER BY position`
	// The commit need not be durable, since a row that comes back has the same key. The id is compared because
	// a position is given out again after a failover.
	deleteRows = `DELETE FROM %s WHERE position = ANY($1::bigint[]) AND (position, id) IN (SELECT * FROM unnest($1::bigint[], $2::uuid[]))
		AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL`
	// Beyond what is quick to count, the positions give an estimate.
	countRows = `SELECT CASE WHEN count(*) < 10000 THEN count(*) ELSE (SELECT max(position) - min(position) + 1 FROM %[1]s) END
		FROM (SELECT FROM %[1]s ORDER BY position LIMIT 10000) AS first`
)

// maxNameChars is how much of a field or a tenant is read. It is more than an event may have.
const maxNameChars = 1000

type consumer struct {
	server       *broker.Server
	conn         *pgx.Conn
	table        string
	maxBodyBytes int
	waiter       *waiter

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
	c.waiter = &waiter{table: c.table, pause: minPause}
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { c.waiter.notified = true }
	config.MaxProtocolMessageBodyLen = max(who.MaxBodyBytes, broker.KeptBytes)*4 + 1<<20
	if c.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, classify(s, err)
	}
	if err := c.setUp(ctx); err != nil {
		s.Close(c)
		return nil, classify(s, err)
	}
	return c, nil
}

func (c *consumer) setUp(ctx context.Context) error {
	// Such a server may hold any bytes, and would refuse to send a row that is not UTF-8 as that.
	if c.conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		if _, err := c.conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'"); err != nil {
			return err
		}
	}
	if err := checkAccess(ctx, c.conn, c.server.Name); err != nil {
		return err
	}
	return c.waiter.start(ctx, c.conn)
}

func (c *consumer) Close() { _ = c.conn.Close(context.Background()) }

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	for began := time.Now(); err == nil; err = c.waiter.await(ctx) {
		c.waiter.notified = false
		if messages, err = c.read(ctx); err != nil || len(messages) > 0 || time.Since(began) >= broker.IdleWait {
			break
		}
	}
	if err == nil && len(messages) > 0 {
		err = c.waiter.wake(ctx)
	}
	return messages, classify(c.server, err)
}

func (c *consumer) read(ctx context.Context) ([]broker.Incoming, error) {
	rows, err := c.readFirst(ctx)
	// The server sends rows up to one that it cannot convert. Those are published, and that one is then the first.
	if isUnconvertible(err) {
		err = nil
		if len(rows) == 0 {
			rows, err = c.readUnconvertible(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(rows) > 0 && rows[0].id == c.undeleted {
		return nil, broker.Refusef(broker.Credentials, "rows can be read but not deleted; check the table's row security and triggers")
	}
	messages := make([]broker.Incoming, len(rows))
	c.positions, c.ids = make([]int64, len(rows)), make([]string, len(rows))
	for i, r := range rows {
		messages[i], c.positions[i], c.ids[i] = r.incoming(), r.position, r.id
	}
	return messages, nil
}

// row has nil for a column that is null.
type row struct {
	position               int64
	id                     string
	field, tenant, payload []byte
	size                   int
	unreadable             string
}

func (r *row) incoming() broker.Incoming {
	headers := map[string]string{"field": string(r.field)}
	if r.tenant != nil {
		headers["tenant"] = string(r.tenant)
	}
	return broker.Incoming{Body: r.payload, Size: max(r.size, len(r.payload)), Headers: headers, Identity: r.id, IsRow: true, Unreadable: r.unreadable}
}

// readFirst returns the rows that came before an error too.
func (c *consumer) readFirst(ctx context.Context) (rows []row, err error) {
	result, err := c.conn.Query(ctx, fmt.Sprintf(readRows, c.table), c.maxBodyBytes, broker.KeptBytes, broker.MaxMessages, broker.MaxBytes, maxNameChars)
	if err != nil {
		return nil, err
	}
	var r row
	_, err = pgx.ForEachRow(result, []any{&r.position, &r.id, &r.field, &r.tenant, &r.size, &r.payload}, func() error {
		rows = append(rows, r)
		return nil
	})
	return rows, err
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
	if err = checkAccess(ctx, c.conn, c.server.Name); err == nil {
		err = c.conn.QueryRow(ctx, fmt.Sprintf(countRows, c.table)).Scan(&backlog)
	}
	return backlog, classify(c.server, err)
}
