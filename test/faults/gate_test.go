package faults_test

import (
	"context"
	"sync"
)

// gate holds goroutines up while it is shut. The zero value is open.
type gate struct {
	mu     sync.Mutex
	opened chan struct{}
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// pass returns when the gate is open or ctx has ended. It first calls waiting if it has to wait.
func (g *gate) pass(ctx context.Context, waiting func()) {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened == nil {
		return
	}
	waiting()
	select {
	case <-opened:
	case <-ctx.Done():
	}
}
