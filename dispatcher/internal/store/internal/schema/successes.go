package schema

// successCount stands for the endpoints whose rows change only by their count of successes, which grows alike.
// Each new endpoint has many such changes, and writing its whole row would cost more than its delivery's two.
type successCount struct {
	added    int
	revision int64
}

// SaveEndpoint adds a changed row, which has its new revision. before is the row as it is stored.
func (c *Changes) SaveEndpoint(e, before *Endpoint) {
	counted := *before
	counted.Successes, counted.Revision = e.Successes, e.Revision
	if counted != *e {
		c.Endpoints = append(c.Endpoints, e)
		return
	}
	if c.successes == nil {
		c.successes = map[successCount][]int64{}
	}
	count := successCount{added: e.Successes - before.Successes, revision: e.Revision}
	c.successes[count] = append(c.successes[count], e.Number)
}

func (q SQL) countSuccesses(counts map[successCount][]int64) (statements []Statement) {
	for count, numbers := range counts {
		statements = append(statements, Statement{
			SQL:  `UPDATE endpoints SET successes = successes + $2, revision = $3 WHERE number ` + q.In("$1"),
			Args: row{q.Ints(numbers), int64(count.added), count.revision},
		})
	}
	return statements
}
