package schema

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The audit trail is apart from the log. A line's time is unique in its namespace, and is its key. charged is
// what a line has cost the tenant who caused it, or 0. Nothing reads has_urls. revisions has each endpoint as the trail last saw it.
var (
	auditTable     = newTable("audit", "namespace:t at tenant:t endpoint_id:t actor:t action:t charged has_urls changes:t actor_name:t")
	revisionsTable = replacing(newTable("revisions", "uid:t namespace:t tenant:t name:t endpoint_id:t generation deleted_at rotations:t settings:t"))
)

// The listings of the audit trail, newest first and oldest first. Their positions are times.
const (
	AuditList Listing = 32
	AuditFeed Listing = 33
)

// minAuditCharge is about a line without changes, with its indexes.
const minAuditCharge = 512

func jsonText[T webhook.Changes | webhook.Settings](value T) string {
	text, _ := json.Marshal(value) // Its parts have been encoded already.
	return string(text)
}

// AuditRows returns the table and the rows for lines.
func AuditRows(namespace string, lines []webhook.AuditLine) (*database.Table, []database.Row) {
	rows := make([]database.Row, len(lines))
	for i, l := range lines {
		changes := jsonText(l.Changes)
		charged := flag(l.ByTenant) * int64(minAuditCharge+len(changes)+len(l.ActorLabel))
		rows[i] = row{namespace, Micros(l.At), l.Tenant, l.EndpointID, l.Actor, string(l.Action), charged, int64(0), changes, l.ActorLabel}
	}
	return auditTable, rows
}

const selectAudit = `SELECT at, tenant, endpoint_id, actor, action, charged, changes, actor_name FROM audit `

func scanAuditLine(s scanner, l *webhook.AuditLine) error {
	var at, charged int64
	var action, changes string
	err := s.Scan(&at, &l.Tenant, &l.EndpointID, &l.Actor, &action, &charged, &changes, &l.ActorLabel)
	l.At, l.Action, l.ByTenant = FromMicros(at), webhook.Action(action), charged > 0
	return errors.Join(err, json.Unmarshal([]byte(changes), &l.Changes))
}

// LatestAudit reads the time of a namespace's latest line up to a time, or 0.
func (SQL) LatestAudit(namespace string, upTo int64, into *int64) Statement {
	return Statement{
		SQL: `SELECT at FROM audit WHERE namespace = $1 AND at <= $2 ORDER BY at DESC LIMIT 1`, Args: row{namespace, upTo}, Each: single(into),
	}
}

// AuditFilter selects lines of a namespace. Empty fields do not filter.
type AuditFilter struct {
	Namespace, Tenant, EndpointID string
	// The rest has no index.
	Actor    string
	Action   webhook.Action
	ByTenant *bool
}

// indexed returns the best index for a filter, and the conditions that it serves.
func (f *AuditFilter) indexed(times Span) (index string, where *conditions) {
	index, where = "audit_by_time", &conditions{}
	where.add(`namespace = %s`, f.Namespace)
	if f.Tenant != "" {
		where.add(`tenant = %s`, f.Tenant)
		index = "audit_by_tenant"
	}
	if f.EndpointID != "" {
		where.add(`endpoint_id = %s`, f.EndpointID)
		index = "audit_by_endpoint"
	}
	where.within("at", times)
	return index, where
}

// AuditLines reads the first of the lines whose times are in a span.
func (q SQL) AuditLines(f *AuditFilter, times Span, order Order, limit int, into *[]webhook.AuditLine) Statement {
	index, where := f.indexed(times)
	if f.Actor != "" {
		where.add(`actor = %s`, f.Actor)
	}
	if f.Action != "" {
		where.add(`action = %s`, string(f.Action))
	}
	if f.ByTenant != nil {
		where.add(`CASE WHEN charged > 0 THEN 1 ELSE 0 END = CAST(%s AS bigint)`, flag(*f.ByTenant))
	}
	sql := selectAudit + q.Using(index) + where.String() + order.by("at") + ` LIMIT ` + where.bind(int64(limit))
	return Statement{SQL: sql, Args: where.args, Each: collect(into, scanAuditLine)}
}

// NthAuditLine reads the time of the nth line that AuditLines would go through, and leaves into as it is if there are fewer.
func (q SQL) NthAuditLine(f *AuditFilter, times Span, order Order, n int, into *int64) Statement {
	index, where := f.indexed(times)
	sql := `SELECT at FROM audit ` + q.Using(index) + where.String() + order.by("at") + ` LIMIT 1 OFFSET ` + where.bind(int64(n-1))
	return Statement{SQL: sql, Args: where.args, Each: single(into)}
}

// AuditCharges reads what a tenant's own lines between two times have cost, and the time of the first of them.
func (q SQL) AuditCharges(namespace, tenant string, since, until time.Time, total, first *int64) Statement {
	return Statement{
		SQL: `SELECT CAST(coalesce(sum(charged), 0) AS bigint), coalesce(min(at), 0) FROM audit ` + q.Using("audit_by_tenant") + `
			WHERE namespace = $1 AND tenant = $2 AND at > $3 AND at <= $4 AND charged > 0`,
		Args: row{namespace, tenant, Micros(since), Micros(until)}, Each: single(total, first),
	}
}

// TenantAuditLines reads, oldest first, a tenant's lines after a time.
func (q SQL) TenantAuditLines(namespace, tenant string, after time.Time, limit int, into *[]webhook.AuditLine) Statement {
	return Statement{
		SQL:  selectAudit + q.Using("audit_by_tenant") + ` WHERE namespace = $1 AND tenant = $2 AND at > $3 ORDER BY at LIMIT $4`,
		Args: row{namespace, tenant, Micros(after), int64(limit)}, Each: collect(into, scanAuditLine),
	}
}

// SaveErasedAuditLine writes a line whose values have been erased.
func (SQL) SaveErasedAuditLine(namespace string, l *webhook.AuditLine) Statement {
	return Statement{
		SQL: `UPDATE audit SET changes = $3, actor_name = $4 WHERE namespace = $1 AND at = $2`, Args: row{namespace, Micros(l.At), jsonText(l.Changes), l.ActorLabel},
	}
}

// OldAudit reads the times of a namespace's first lines before a time.
func (SQL) OldAudit(namespace string, before int64, limit int, into *[]int64) Statement {
	return Statement{
		SQL: `SELECT at FROM audit WHERE namespace = $1 AND at < $2 ORDER BY at LIMIT $3`, Args: row{namespace, before, int64(limit)}, Each: column(into),
	}
}

// DeleteAudit deletes a namespace's lines up to a time.
func (SQL) DeleteAudit(namespace string, upTo int64) Statement {
	return Statement{SQL: `DELETE FROM audit WHERE namespace = $1 AND at <= $2`, Args: row{namespace, upTo}}
}

// BeginAudit notes when the trail began, unless it has begun.
func (SQL) BeginAudit(now time.Time) Statement {
	return Statement{SQL: `INSERT INTO settings VALUES ('audit_began', $1) ON CONFLICT DO NOTHING`, Args: row{strconv.AppendInt(nil, Micros(now), 10)}}
}

// AuditBegan leaves into as it is if the trail has not begun.
func (SQL) AuditBegan(into *time.Time) Statement {
	return Statement{SQL: `SELECT value FROM settings WHERE name = 'audit_began'`, Each: func(s scanner) error {
		var text []byte
		scanErr := s.Scan(&text)
		micros, err := strconv.ParseInt(string(text), 10, 64)
		*into = FromMicros(micros)
		return errors.Join(scanErr, err)
	}}
}

// RevisionRows returns the table and the rows for revisions.
func RevisionRows(namespace string, now time.Time, revisions []*webhook.Revision) (*database.Table, []database.Row) {
	rows := make([]database.Row, len(revisions))
	for i, r := range revisions {
		rows[i] = row{
			r.UID, namespace, r.Tenant, r.Name, r.EndpointID, r.Generation, flag(r.Deleted) * Micros(now),
			strings.Join(r.Rotations, " "), jsonText(r.Settings),
		}
	}
	return revisionsTable, rows
}

const revisionColumns = `uid, namespace, tenant, name, endpoint_id, generation, deleted_at, rotations`

// NamespacedRevision is a row of revisions.
type NamespacedRevision struct {
	Namespace string
	webhook.Revision
}

func scanRevision(s scanner, r *NamespacedRevision) error {
	var deletedAt int64
	var rotations, settings string
	err := s.Scan(&r.UID, &r.Namespace, &r.Tenant, &r.Name, &r.EndpointID, &r.Generation, &deletedAt, &rotations, &settings)
	r.Deleted, r.Rotations = deletedAt != 0, strings.Fields(rotations)
	return errors.Join(err, json.Unmarshal([]byte(settings), &r.Settings))
}

// Revisions reads those of some objects.
func (q SQL) Revisions(uids []string, into *[]NamespacedRevision) Statement {
	if len(uids) == 0 {
		return Statement{}
	}
	return Statement{
		SQL: `SELECT ` + revisionColumns + `, settings FROM revisions WHERE uid ` + q.In("$1"), Args: row{q.Texts(uids)}, Each: collect(into, scanRevision),
	}
}

// RevisionsAfter reads the revisions that follow a UID, without their settings.
func (SQL) RevisionsAfter(uid string, limit int, into *[]NamespacedRevision) Statement {
	return Statement{
		SQL:  `SELECT ` + revisionColumns + `, 'null' FROM revisions WHERE uid > $1 ORDER BY uid LIMIT $2`,
		Args: row{uid, int64(limit)}, Each: collect(into, scanRevision),
	}
}

// TenantRevisions reads a tenant's revisions that follow a UID, but for deleted ones.
func (q SQL) TenantRevisions(namespace, tenant, uid string, limit int, into *[]NamespacedRevision) Statement {
	return Statement{
		SQL: `SELECT ` + revisionColumns + `, settings FROM revisions ` + q.Using("revisions_by_tenant") + `
			WHERE namespace = $1 AND tenant = $2 AND uid > $3 AND deleted_at = 0 ORDER BY uid LIMIT $4`,
		Args: row{namespace, tenant, uid, int64(limit)}, Each: collect(into, scanRevision),
	}
}

// DeleteNamespaceRevisions deletes all of a namespace's.
func (SQL) DeleteNamespaceRevisions(namespace string) Statement {
	return Statement{SQL: `DELETE FROM revisions WHERE namespace = $1`, Args: row{namespace}}
}

// DeleteRevisions deletes up to limit of the revisions of endpoints that were deleted before a time.
func (q SQL) DeleteRevisions(before time.Time, limit int, deleted *[]int64) Statement {
	return Statement{
		SQL: `DELETE FROM revisions WHERE uid IN (SELECT uid FROM revisions ` + q.Using("revisions_deleted") + `
			WHERE deleted_at <> 0 AND deleted_at < $1 LIMIT $2) RETURNING deleted_at`,
		Args: row{Micros(before), int64(limit)}, Each: column(deleted),
	}
}
