package schema

import (
	"encoding/json"
	"net/url"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var urlsTable = newTable("urls", "endpoint number replaced url:t shape:t")

// URL is one that an endpoint has been called at, with the settings that shaped those requests.
// An attempt holds only its number, or 0 if it is not known.
type URL struct {
	Endpoint, Number int64
	Text             string
	// Shape is nil if it is not known.
	Shape *webhook.Shape
	// Since is the namespace's head at the first such attempt. No later entry has an attempt at an earlier URL.
	Since int64
}

func (u *URL) row() row {
	var shape []byte
	if u.Shape != nil {
		shape, _ = json.Marshal(u.Shape) // The sender has encoded it already, for its digest.
	}
	return row{u.Endpoint, u.Number, int64(0), u.Text, string(shape)}
}

// NoteURL returns the number of the URL and the shape that an attempt has had. A pair that is not the endpoint's
// latest changes that row, and is added to the changes.
func (c *Changes) NoteURL(e *Endpoint, text string, shape *webhook.Shape, head int64) int64 {
	if text == "" {
		return 0
	}
	digest := ""
	if shape != nil {
		digest = shape.Digest
	}
	if sum := hash('u', text, digest); sum != e.URLHash {
		if parsed, err := url.Parse(text); err == nil && parsed.User != nil {
			parsed.User = nil
			text = parsed.String()
		}
		e.URLNumber, e.URLHash = e.URLNumber+1, sum
		c.URLs = append(c.URLs, URL{Endpoint: e.Number, Number: e.URLNumber, Text: text, Shape: shape, Since: head})
	}
	return e.URLNumber
}

func markReplaced(urls []URL) (statements []database.Statement) {
	for _, u := range urls {
		if u.Number > 1 {
			statements = append(statements, Statement{
				SQL: `UPDATE urls SET replaced = $3 WHERE endpoint = $1 AND number = $2`, Args: row{u.Endpoint, u.Number - 1, u.Since},
			})
		}
	}
	return statements
}

// EndpointsWithURLs reads the numbers of a tenant's endpoints in a span that have a URL or an error stored.
func (q SQL) EndpointsWithURLs(sp Span, tenant string, into *[]int64) Statement {
	return Statement{
		SQL:  `SELECT number FROM endpoints WHERE number > $1 AND number <= $2 AND tenant = $3 AND (url_hash <> 0 OR last_failure_error <> '' OR expression_error <> '')`,
		Args: row{sp.After, sp.Last, tenant}, Each: column(into),
	}
}

// DeleteURLs deletes all that endpoints have. Rows that stay must have their URLHash cleared.
func (q SQL) DeleteURLs(endpoints []int64) Statement {
	return q.forInts(endpoints, `DELETE FROM urls WHERE endpoint `+q.In("$1"), nil)
}

// DeleteReplacedURLs deletes up to limit of a namespace's URLs that were replaced before its oldest entry.
func (q SQL) DeleteReplacedURLs(n *Namespace, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM urls WHERE (endpoint, number) IN (SELECT endpoint, number FROM urls ` + q.Using("urls_by_age") + `
		WHERE replaced <> 0 AND replaced > $1 AND replaced <= $2
			AND replaced < coalesce((SELECT position FROM entries WHERE position > $1 ORDER BY position LIMIT 1), $2 + 1)
		LIMIT $3) RETURNING endpoint`, Args: row{n.Span().After, n.Head, int64(limit)}, Each: column(deleted)}
}
