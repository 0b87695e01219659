package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// SubscriptionChanges reads, newest first, an endpoint's updates after a time that may be of its events or its filter.
func (q SQL) SubscriptionChanges(namespace, endpointID string, after time.Time, limit int, each func(webhook.Changes)) Statement {
	return Statement{
		SQL: selectAudit + q.Using("audit_by_endpoint") + ` WHERE namespace = $1 AND endpoint_id = $2 AND at > $3 AND action = $4
			AND (changes LIKE '%"events":{%' OR changes LIKE '%"filter":{%') ORDER BY at DESC LIMIT $5`,
		Args: row{namespace, endpointID, Micros(after), string(webhook.EndpointUpdated), int64(limit)},
		Each: func(s scanner) error {
			var line webhook.AuditLine
			if err := scanAuditLine(s, &line); err != nil {
				return err
			}
			each(line.Changes)
			return nil
		},
	}
}
