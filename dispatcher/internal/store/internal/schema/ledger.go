package schema

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

var ledgerTable = newTable("ledger", "namespace:t kind:t subject:t at offered lifted page position")

// ledgerPageSize is how many entries share a Secret. Each change rewrites one, so it must stay small.
const ledgerPageSize = 200

// LedgerRow is an entry as the store has it.
type LedgerRow struct {
	webhook.LedgerEntry
	// Offered is the latest At that this store has passed on to Kubernetes, or taken from it.
	Offered int64
	Page    int64
	// Position is 0 but for an erased event or tag, whose entry is needed until retention has passed that position.
	Position int64
}

func selectLedger(where string, args row, into *[]LedgerRow) Statement {
	return Statement{
		SQL: `SELECT kind, subject, at, offered, lifted, page, position FROM ledger WHERE namespace = $1 AND ` + where + ` ORDER BY kind, subject`, Args: args,
		Each: collect(into, func(s scanner, r *LedgerRow) error {
			var lifted int64
			err := s.Scan((*string)(&r.Kind), &r.Subject, &r.At, &r.Offered, &lifted, &r.Page, &r.Position)
			r.Lifted = lifted != 0
			return err
		}),
	}
}

// LedgerRowsOf reads the rows of one kind that have one of the subjects.
func (q SQL) LedgerRowsOf(namespace string, kind webhook.LedgerKind, subjects []string, into *[]LedgerRow) Statement {
	return selectLedger(`kind = $2 AND subject `+q.In("$3"), row{namespace, string(kind), q.Texts(subjects)}, into)
}

// expired is true of the entry of an erased event that retention would have removed by now.
const expired = `position <> 0 AND position <= (SELECT trimmed FROM namespaces WHERE name = $1)`

// LedgerPage reads the rows of a page that are still needed.
func (SQL) LedgerPage(namespace string, page int64, into *[]LedgerRow) Statement {
	return selectLedger(`page = $2 AND NOT (`+expired+`)`, row{namespace, page}, into)
}

// DeleteExpiredLedgerRows deletes the rows of a page that LedgerPage leaves out.
func (SQL) DeleteExpiredLedgerRows(namespace string, page int64) Statement {
	return Statement{SQL: `DELETE FROM ledger WHERE namespace = $1 AND page = $2 AND ` + expired, Args: row{namespace, page}}
}

// LedgerPages reads the numbers of a namespace's pages, or only of those with an entry that has not been offered.
func (SQL) LedgerPages(namespace string, onlyUnoffered bool, into *[]int64) Statement {
	sql := `SELECT DISTINCT page FROM ledger WHERE namespace = $1`
	if onlyUnoffered {
		sql += ` AND offered < at`
	}
	return Statement{SQL: sql + ` ORDER BY page`, Args: row{namespace}, Each: column(into)}
}

// AddToLedger records an act. A new subject goes on the last page, or opens the next.
func (SQL) AddToLedger(namespace string, e webhook.LedgerEntry, position int64) Statement {
	const last = `(SELECT coalesce(max(page), 0) FROM ledger WHERE namespace = $1)`
	return Statement{
		SQL: `INSERT INTO ledger (` + ledgerTable.ColumnList() + `) VALUES ($1, $2, $3, $4, 0, $5,
			` + last + ` + (SELECT CASE WHEN count(*) < $7 THEN 0 ELSE 1 END FROM ledger WHERE namespace = $1 AND page = ` + last + `), $6)
			ON CONFLICT (namespace, kind, subject) DO UPDATE SET lifted = excluded.lifted, position = excluded.position,
				at = CASE WHEN excluded.at > ledger.at THEN excluded.at ELSE ledger.at + 1 END`,
		Args: row{namespace, string(e.Kind), e.Subject, e.At, flag(e.Lifted), position, int64(ledgerPageSize)},
	}
}

// SaveLedgerRow writes a whole row, but leaves an existing one on its page.
func (SQL) SaveLedgerRow(namespace string, r *LedgerRow) Statement {
	return Statement{
		SQL: `INSERT INTO ledger (` + ledgerTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (namespace, kind, subject) DO UPDATE SET at = excluded.at, offered = excluded.offered, lifted = excluded.lifted, position = excluded.position`,
		Args: row{namespace, string(r.Kind), r.Subject, r.At, r.Offered, flag(r.Lifted), r.Page, r.Position},
	}
}

// OfferLedgerPage notes that a page's entries are being passed on to Kubernetes.
func (SQL) OfferLedgerPage(namespace string, page int64) Statement {
	return Statement{SQL: `UPDATE ledger SET offered = at WHERE namespace = $1 AND page = $2 AND offered < at`, Args: row{namespace, page}}
}

// DeleteNamespaceTokens ends every token of a namespace.
func (SQL) DeleteNamespaceTokens(namespace string) Statement {
	return Statement{SQL: `DELETE FROM tokens WHERE namespace = $1`, Args: row{namespace}}
}
