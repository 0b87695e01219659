package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var endpointsTable = replacing(newTable("endpoints", `number id:t namespace:t name:t uid:t activation disabled_at disabled_reason:t deleted
		failure_count failing_since last_failure_at last_failure_status last_failure_error:t
		cutoff cutoff_error:t swept holder:t token epoch due_at tenant:t revision url_number url_hash
		batch_cap batch_cap_settings
		expression_failing_since expression_error:t expression_digest
		successes successes_uncounted slowed_since next_attempt_at probed`))

// DueNow is the value of Endpoint.DueAt for work that may start at once; 0 is for none.
const DueNow int64 = 1

// Endpoint is an endpoint's row.
type Endpoint struct {
	webhook.EndpointState

	// Number is a position.
	Number int64
	// Swept trails Cutoff until every delivery below it has been marked failed.
	Swept int64
	// Holder is the session that has the lease, and Token fences it.
	Holder string
	Token  int64
	// Epoch changes when anything but the holder removes or fails waiting deliveries.
	Epoch int64
	// DueAt is when there is work that no holder knows of.
	DueAt int64
	// Tenant is known from the endpoint's first delivery on.
	Tenant string
	// Revision is what the namespace's became when the row last changed.
	Revision int64
	// URLNumber and URLHash stand for the URL of the latest attempt. The hash is 0 if that is not stored.
	URLNumber, URLHash int64
	BatchCap           webhook.BatchCap
}

func (e *Endpoint) row() row {
	return row{
		e.Number, e.ID, e.Namespace, e.Name, e.UID, Micros(e.Activation),
		Micros(e.DisabledAt), string(e.DisabledReason), flag(e.Deleted),
		int64(e.FailureCount), Micros(e.FailingSince),
		Micros(e.LastFailure.At), int64(e.LastFailure.ResponseStatus), e.LastFailure.Error,
		e.Cutoff, e.CutoffError, e.Swept, e.Holder, e.Token, e.Epoch, e.DueAt, e.Tenant, e.Revision, e.URLNumber, e.URLHash,
		int64(e.BatchCap.Bytes), e.BatchCap.Settings,
		Micros(e.ExpressionFailure.Since), e.ExpressionFailure.Error, int64(e.ExpressionFailure.Digest),
		int64(e.Successes), flag(e.SuccessesUncounted), Micros(e.SlowedSince), Micros(e.NextAttemptAt), int64(e.Probed),
	}
}

func scanEndpoint(s scanner, e *Endpoint) error {
	var activation, disabledAt, deleted, failingSince, failedAt, expressionSince, uncounted, slowedSince, nextAttemptAt int64
	err := s.Scan(&e.Number, &e.ID, &e.Namespace, &e.Name, &e.UID, &activation,
		&disabledAt, &e.DisabledReason, &deleted, &e.FailureCount, &failingSince,
		&failedAt, &e.LastFailure.ResponseStatus, &e.LastFailure.Error,
		&e.Cutoff, &e.CutoffError, &e.Swept, &e.Holder, &e.Token, &e.Epoch, &e.DueAt, &e.Tenant, &e.Revision, &e.URLNumber, &e.URLHash,
		&e.BatchCap.Bytes, &e.BatchCap.Settings,
		&expressionSince, &e.ExpressionFailure.Error, &e.ExpressionFailure.Digest,
		&e.Successes, &uncounted, &slowedSince, &nextAttemptAt, &e.Probed)
	e.SuccessesUncounted, e.SlowedSince, e.NextAttemptAt = uncounted != 0, FromMicros(slowedSince), FromMicros(nextAttemptAt)
	e.ExpressionFailure.Since = FromMicros(expressionSince)
	e.Activation, e.DisabledAt, e.Deleted = FromMicros(activation), FromMicros(disabledAt), deleted != 0
	e.FailingSince, e.LastFailure.At = FromMicros(failingSince), FromMicros(failedAt)
	return err
}

var selectEndpoints = `SELECT ` + endpointsTable.ColumnList() + ` FROM endpoints WHERE `

func (q SQL) endpointsWhere(into *[]Endpoint, where string, args ...any) Statement {
	return Statement{SQL: selectEndpoints + where, Args: args, Each: collect(into, q.scanEndpoint)}
}

// EndpointsByID reads those that exist.
func (q SQL) EndpointsByID(ids []string, into *[]Endpoint) Statement {
	if len(ids) == 0 {
		return Statement{}
	}
	return q.endpointsWhere(into, `id `+q.In("$1"), q.Texts(ids))
}

// EndpointsByNumber reads those that exist.
func (q SQL) EndpointsByNumber(numbers []int64, into *[]Endpoint) Statement {
	return q.forInts(numbers, selectEndpoints+`number `+q.In("$1"), collect(into, q.scanEndpoint))
}

// EndpointsByName reads a name's rows in every namespace. It has one for each tenant that it has had.
func (q SQL) EndpointsByName(name string, into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `name = $1`, name)
}

// EndpointsRevised reads up to limit of the rows that have changed since the namespace was as n shows it.
func (q SQL) EndpointsRevised(n *Namespace, limit int, into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `revision > $1 AND revision < $2 LIMIT $3`, n.Revision, (n.Number+1)<<positionBits, int64(limit))
}

func (q SQL) eachEndpoint(each func(*Endpoint), where string, args ...any) Statement {
	return Statement{SQL: selectEndpoints + where, Args: args, Each: func(s scanner) error {
		var e Endpoint
		if err := q.scanEndpoint(s, &e); err != nil {
			return err
		}
		each(&e)
		return nil
	}}
}

// LiveEndpoints reads all that are not known to be deleted, one at a time.
func (q SQL) LiveEndpoints(each func(*Endpoint)) Statement {
	return q.eachEndpoint(each, `deleted = 0`)
}

// EachEndpointRevised reads those that last changed within a span, one at a time.
func (q SQL) EachEndpointRevised(sp Span, each func(*Endpoint)) Statement {
	return q.eachEndpoint(each, `revision > $1 AND revision <= $2`, sp.After, sp.Last)
}

// EndpointsDue reads those with work by a time that nobody, or the given session, holds.
func (q SQL) EndpointsDue(by time.Time, session string, into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `due_at > 0 AND due_at <= $1 AND holder IN ('', $2)`, Micros(by), session)
}

// EndpointsHeldByOthers reads those whose holder is none of the sessions.
func (q SQL) EndpointsHeldByOthers(sessions []string, into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `holder <> '' AND NOT (holder `+q.In("$1")+`)`, q.Texts(sessions))
}

// EndpointsUnswept reads those that may have deliveries waiting below their cut-off.
func (q SQL) EndpointsUnswept(into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `swept < cutoff`)
}

// unused is true of an endpoint that no remaining entry names. A posting goes with the last entry in its range.
const unused = `NOT EXISTS (SELECT 1 FROM postings WHERE term = endpoints.number)`

// RemovableEndpoints reads deleted endpoints whose deletion and deliveries retention has passed. Until
// then such a row overrules a stale cache.
func (q SQL) RemovableEndpoints(n *Namespace, limit int, into *[]Endpoint) Statement {
	return q.endpointsWhere(into, `number > $1 AND number <= $2 AND deleted = 1 AND holder = '' AND cutoff <= $3 AND `+unused+` LIMIT $4`,
		n.Span().After, n.Head, n.Trimmed, int64(limit))
}

// DeleteEndpoints deletes rows by number.
func (q SQL) DeleteEndpoints(numbers []int64) Statement {
	return q.forInts(numbers, `DELETE FROM endpoints WHERE number `+q.In("$1"), nil)
}

// DeleteEmptyNamespace deletes the endpoints, URLs, batches and postings of a namespace that has no entry left.
func (SQL) DeleteEmptyNamespace(sp Span) []Statement {
	const empty = ` AND NOT EXISTS (SELECT 1 FROM entries WHERE position > $1 AND position <= $2)`
	args := row{sp.After, sp.Last}
	return []Statement{
		deleteUnusedDataKeys(sp),
		{SQL: `DELETE FROM endpoints WHERE number > $1 AND number <= $2` + empty, Args: args},
		{SQL: `DELETE FROM urls WHERE endpoint > $1 AND endpoint <= $2` + empty, Args: args},
		{SQL: `DELETE FROM postings WHERE first_entry > $1 AND first_entry <= $2` + empty, Args: args},
		{SQL: `DELETE FROM batches WHERE last_member > $1 AND last_member <= $2` + empty, Args: args},
		{SQL: `DELETE FROM recoveries WHERE first_copy > $1 AND first_copy <= $2` + empty, Args: args},
		{SQL: `DELETE FROM attempt_log WHERE position > $1 AND position <= $2` + empty, Args: args},
		{SQL: `DELETE FROM early_trims WHERE position > $1 AND position <= $2` + empty, Args: args},
		deleteTenantTrims(sp),
	}
}

// FailingEndpoints reads, one at a time, a scope's endpoints whose counter is above 0, or that have an expression's
// failure. Each has only its id, UID, activation, disable, counter, SlowedSince, NextAttemptAt and that failure.
func (q SQL) FailingEndpoints(scope webhook.Scope, each func(*webhook.EndpointState)) Statement {
	where := conditions{terms: []string{`failure_count + expression_failing_since > 0 AND deleted = 0`}}
	where.add(`namespace = %s`, scope.Namespace)
	if scope.Tenant != "" {
		where.add(`tenant = %s`, scope.Tenant)
	}
	return Statement{
		SQL: `SELECT id, uid, activation, disabled_at, disabled_reason, failure_count, expression_failing_since, expression_error, expression_digest,
			slowed_since, next_attempt_at FROM endpoints ` + q.Using("endpoints_failing") + where.String(),
		Args: where.args,
		Each: func(s scanner) error {
			var e webhook.EndpointState
			var activation, disabledAt, expressionSince, slowedSince, nextAttemptAt int64
			err := s.Scan(&e.ID, &e.UID, &activation, &disabledAt, &e.DisabledReason, &e.FailureCount,
				&expressionSince, &e.ExpressionFailure.Error, &e.ExpressionFailure.Digest, &slowedSince, &nextAttemptAt)
			if err == nil {
				err = q.openText(&e.ExpressionFailure.Error, e.UID)
			}
			if err != nil {
				return err
			}
			e.Activation, e.DisabledAt, e.ExpressionFailure.Since = FromMicros(activation), FromMicros(disabledAt), FromMicros(expressionSince)
			e.SlowedSince, e.NextAttemptAt = FromMicros(slowedSince), FromMicros(nextAttemptAt)
			each(&e)
			return nil
		},
	}
}
