package main

import (
	"context"
	"log"
)

// againstBaseline compares everyday throughput with another program's. Each run has a new store, and the two take turns to go first.
func againstBaseline(ctx context.Context, r *rig) error {
	if r.opts.baseline == "" {
		log.Print("  not measured: it needs -baseline")
		return nil
	}
	programs := [...]string{r.program, r.opts.baseline}
	var results [len(programs)][]result
	for run := range r.opts.runs {
		for turn := range programs {
			which := (run + turn) % len(programs)
			res, err := r.everydayOnNewStore(ctx, programs[which])
			if err != nil {
				return err
			}
			results[which] = append(results[which], res)
		}
		log.Printf("    this %.0f/s; baseline %.0f/s", results[0][run].perSecond, results[1][run].perSecond)
	}
	r.note("Everyday: against the baseline", "%.2f", share(results[0], results[1]))
	return nil
}

func (r *rig) everydayOnNewStore(ctx context.Context, program string) (result, error) {
	if err := r.newStore(ctx); err != nil {
		return result{}, err
	}
	if err := r.launch(program, 1); err != nil {
		return result{}, err
	}
	if err := r.awaitIdle(ctx, 1); err != nil {
		return result{}, err
	}
	return r.measure(ctx, r.everydayLoad(longRun), r.api)
}
