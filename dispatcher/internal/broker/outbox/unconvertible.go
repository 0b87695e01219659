package outbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// Bytes are sent as they are stored, without a conversion.
	readFirstAsBytes = `SELECT position, id::text, convert_to(left(field::text, $1), getdatabaseencoding()),
			convert_to(left(tenant::text, $1), getdatabaseencoding()), convert_to(left(payload::text, $2), getdatabaseencoding()),
			coalesce(octet_length(payload::text), 0)
		FROM %s ORDER BY position LIMIT 1`
	readColumn = `SELECT left(%s::text, $1) FROM %s WHERE position = $2 AND id = $3::text::uuid`
)

// isUnconvertible is true if the server holds a character that it cannot send as UTF-8, such as 0x81 in WIN1252.
func isUnconvertible(err error) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return answered && (refusal.Code == "22P05" || refusal.Code == "22021")
}

// readUnconvertible reads the first row one column at a time, and keeps the stored bytes of any that cannot be
// converted. The row may prove readable, since a slow transaction can have put it before the one that failed.
func (c *consumer) readUnconvertible(ctx context.Context) ([]row, error) {
	var r row
	payloadChars := max(c.maxBodyBytes, broker.KeptBytes)
	err := c.conn.QueryRow(ctx, fmt.Sprintf(readFirstAsBytes, c.table), maxNameChars, broker.KeptBytes).
		Scan(&r.position, &r.id, &r.field, &r.tenant, &r.payload, &r.size)
	for _, column := range []struct {
		name  string
		chars int
		value *[]byte
	}{{"field", maxNameChars, &r.field}, {"tenant", maxNameChars, &r.tenant}, {"payload", payloadChars, &r.payload}} {
		if err != nil {
			break
		}
		err = c.conn.QueryRow(ctx, fmt.Sprintf(readColumn, column.name, c.table), column.chars, r.position, r.id).Scan(column.value)
		if isUnconvertible(err) {
			encoding := c.server.Quote(c.conn.PgConn().ParameterStatus("server_encoding"))
			r.unreadable, err = fmt.Sprintf("%s: the column has a character that cannot be converted from %s to UTF-8", column.name, encoding), nil
		}
	}
	// Another reader may have deleted the row meanwhile.
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return []row{r}, err
}
