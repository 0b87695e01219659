package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sort"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/expr"
)

// costlyShape is a filter that takes more to compile, or more memory once compiled, with each repeat of its middle.
type costlyShape struct{ start, repeated, end string }

var costlyShapes = []costlyShape{
	{"[1]", ".map(x,{x:x})", ".size()>0"},
	{"[1]", ".map(x,x)", ".size()>0"},
	{"[]", "+[]", "==[]"},
	{"[", "-1,", "]==[]"},
	{"[", "payload.all(x,x),", "]==[]"},
	{"[", "field.replace(field,field),", "]==[]"},
	{`field=="""`, "é", `"""`},
	{`field.matches("`, "a{99}", `")`},
	{`field.matches(r"(?i)`, `[\pL\PN]`, `")`},
}

// source differs for each serial, so that nothing that was compiled before can be used again.
func (s costlyShape) source(repeats int, serial int64) string {
	return fmt.Sprintf("%s%s%s //%08d", s.start, strings.Repeat(s.repeated, repeats), s.end, serial)
}

// mostRepeats finds the largest form that compiles, and the largest that is short enough to be tried.
func (s costlyShape) mostRepeats() (accepted, refused int) {
	refused = (4096 - len([]rune(s.source(0, 0)))) / len([]rune(s.repeated))
	accepted = sort.Search(refused, func(n int) bool {
		_, err := expr.Compile(s.source(n+1, 0))
		return err != nil
	})
	return accepted, refused
}

// costlyRequests makes the bodies of a tenant's requests, each with the next shape as its filter and its transform.
type costlyRequests struct {
	accepted, refused []int
	serial            atomic.Int64
}

func newCostlyRequests() *costlyRequests {
	var c costlyRequests
	for _, shape := range costlyShapes {
		accepted, refused := shape.mostRepeats()
		c.accepted, c.refused = append(c.accepted, accepted), append(c.refused, refused)
	}
	return &c
}

// send takes 422 for an answer only where the expressions are meant to be refused.
func (c *costlyRequests) send(ctx context.Context, as caller, method, path string, settings map[string]any, refused bool) error {
	serial := c.serial.Add(1)
	i := int(serial) % len(costlyShapes)
	repeats := c.accepted[i]
	if refused {
		repeats = c.refused[i]
	}
	source := costlyShapes[i].source(repeats, serial)
	settings["filter"], settings["transform"] = source, map[string]string{"body": source}
	body, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	_, err = apicall.Data[json.RawMessage](ctx, as, method, path, body)
	if apicall.HasStatus(err, http.StatusUnprocessableEntity) && (refused || path == "/previews") {
		// A preview also evaluates, and some shapes pass the limit of that.
		return nil
	}
	return err
}

// costlyExpressions has a tenant fill its quota of endpoints with the costliest expressions that compile, and
// then keep changing them, while it also previews those and sends ones that are refused.
func costlyExpressions(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	requests := newCostlyRequests()
	ids := make([]string, min(100, r.scaled(100)))
	for i := range ids {
		made, err := apicall.Data[struct{ ID string }](ctx, r.api, http.MethodPost, "/webhook-endpoints",
			fmt.Appendf(nil, `{"url":%q,"events":["expressions"],"tenant":%q}`, r.receivers.sinkURL, heavyTenant))
		if err != nil {
			return errors.Join(err, r.endpoints.remove(ctx, madeByREST))
		}
		ids[i] = made.ID
	}
	var saves atomic.Int64
	save := func(refused bool) func(context.Context) error {
		return func(ctx context.Context) error {
			id := ids[0]
			if !refused {
				id = ids[int(saves.Add(1))%len(ids)]
			}
			return requests.send(ctx, r.heavy, http.MethodPatch, "/webhook-endpoints/"+id, map[string]any{}, refused)
		}
	}
	preview := func(refused bool) func(context.Context) error {
		return func(ctx context.Context) error {
			return requests.send(ctx, r.heavy, http.MethodPost, "/previews", map[string]any{"payload": []int{}}, refused)
		}
	}
	title := fmt.Sprintf("A tenant saves and previews the costliest expressions, on %d endpoints", len(ids))
	err := r.beside(ctx, neighbour{title: title, load: func(ctx context.Context) (string, error) {
		loads := []func(context.Context) error{save(false), save(true), preview(false), preview(true)}
		counts := make([]*answerCount, len(loads))
		var all sync.WaitGroup
		for i, request := range loads {
			// The longer time lets the saves reach every endpoint.
			all.Go(func() { counts[i] = repeat(ctx, 4, 4*r.opts.window, answerWithin, request) })
		}
		all.Wait()
		got := fmt.Sprintf("saves: %s; past the limit: %s; previews: %s; past the limit: %s", counts[0], counts[1], counts[2], counts[3])
		if len(counts[0].millis) == 0 {
			return "", fmt.Errorf("no expression was saved: %s", got)
		}
		return got, nil
	}})
	return errors.Join(err, r.endpoints.remove(ctx, madeByREST))
}
