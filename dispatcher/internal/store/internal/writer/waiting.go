package writer

import "github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"

// Reschedule has an endpoint's waiting deliveries read again at once, by its holder or else by a new one.
func (t *Txn) Reschedule(row *EndpointRow) {
	row.Epoch, row.untried, row.inTxn.backlog = row.Epoch+1, nil, true
	t.Holder.findHolder(row)
}

// Cancel ends a delivery that the transaction has found pending, whether or not it has a pending row.
func (t *Txn) Cancel(row *EndpointRow, waiting *schema.Pending) {
	t.Changes.DeletedPending = append(t.Changes.DeletedPending, waiting.Position)
	t.Changes.Results = append(t.Changes.Results, waiting.Cancel(t.Now))
	t.count(row, schema.DeliveryFailed, t.Now, 0)
	t.Reschedule(row)
}
