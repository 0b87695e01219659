package schema

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A delivery is in one batch at a time, so the last member's position is a batch's key. A row lasts from before
// the batch's first attempt until its last, or until retention passes members that ended some other way.
var batchesTable = replacing(newTable("batches", "last_member first_member endpoint size id:t members:b"))

// Batch is an endpoint's batch that has yet to end.
type Batch struct {
	*webhook.Batch
	Endpoint int64
}

// BatchKey is what Changes.DeletedBatches takes.
func BatchKey(b *webhook.Batch) int64 { return b.Members[len(b.Members)-1] }

func (b *Batch) row() row {
	return row{BatchKey(b.Batch), b.Members[0], b.Endpoint, int64(b.Bytes), b.ID, packRising(b.Members[0], b.Members)}
}

// BatchesOf finds the batch of each of an endpoint's deliveries that has one. positions is in order, and not empty.
func (q SQL) BatchesOf(endpointID string, positions []int64, into map[int64]*webhook.Batch) Statement {
	return Statement{
		SQL: `SELECT first_member, size, id, members FROM batches ` + q.Using("batches_by_endpoint") + `
			WHERE endpoint = (SELECT number FROM endpoints WHERE id = $1) AND last_member >= $2 AND first_member <= $3`,
		Args: row{endpointID, positions[0], positions[len(positions)-1]},
		Each: func(s scanner) (err error) {
			var first int64
			var members []byte
			b := &webhook.Batch{}
			if err = s.Scan(&first, &b.Bytes, &b.ID, &members); err == nil {
				b.Members, err = unpackRising(first, members)
			}
			for _, member := range b.Members {
				if _, asked := slices.BinarySearch(positions, member); asked {
					into[member] = b
				}
			}
			return err
		},
	}
}

// DeleteBatches deletes up to limit of the batches whose members all lie in a span.
func (SQL) DeleteBatches(sp Span, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM batches WHERE last_member IN (
			SELECT last_member FROM batches WHERE last_member > $1 AND last_member <= $2 ORDER BY last_member LIMIT $3) RETURNING last_member`,
		Args: row{sp.After, sp.Last, int64(limit)}, Each: column(deleted)}
}
