package schema

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

// FailingEndpoints reads, one at a time, a scope's endpoints whose counter is above 0. Each has only its
// id, UID, activation, disable and counter.
func (q SQL) FailingEndpoints(scope webhook.Scope, each func(*webhook.EndpointState)) Statement {
	where := conditions{terms: []string{`failure_count > 0 AND deleted = 0`}}
	if where.add(`namespace = %s`, scope.Namespace); scope.Tenant != "" {
		where.add(`tenant = %s`, scope.Tenant)
	}
	return Statement{
		SQL:  `SELECT id, uid, activation, disabled_at, disabled_reason, failure_count FROM endpoints ` + q.Using("endpoints_failing") + where.String(),
		Args: where.args,
		Each: func(s scanner) error {
			var e webhook.EndpointState
			var activation, disabledAt int64
			if err := s.Scan(&e.ID, &e.UID, &activation, &disabledAt, &e.DisabledReason, &e.FailureCount); err != nil {
				return err
			}
			e.Activation, e.DisabledAt = FromMicros(activation), FromMicros(disabledAt)
			each(&e)
			return nil
		},
	}
}
