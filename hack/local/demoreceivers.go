package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	demoPath = "/demo/"
	// outageLength is how long after its first request the receiver "outage" is mended.
	outageLength = 20 * time.Second
	// answersBeforeCrash is how many requests the receiver "crashing" accepts. They make its endpoint established, so it is slowed.
	answersBeforeCrash = 25
)

// demoReceivers stand in for customers' servers in every state. They check no signature.
func demoReceivers() http.Handler {
	var outageBegan atomic.Pointer[time.Time]
	var crashingGot atomic.Int64
	mux := http.NewServeMux()
	add := func(name string, longest time.Duration, fails func() bool) {
		mux.HandleFunc("POST "+demoPath+name, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(longest/4 + rand.N(longest*3/4))
			w.Header().Set("Content-Type", "application/json")
			if fails() {
				w.WriteHeader(http.StatusServiceUnavailable)
				fmt.Fprint(w, `{"error":"the database is not accepting connections"}`)
			} else {
				fmt.Fprint(w, `{"received":true}`)
			}
		})
	}
	add("healthy", 80*time.Millisecond, func() bool { return false })
	add("slow", 2500*time.Millisecond, func() bool { return false })
	add("flaky", 300*time.Millisecond, func() bool { return rand.IntN(4) == 0 })
	add("failing", 40*time.Millisecond, func() bool { return true })
	add("crashing", 40*time.Millisecond, func() bool { return crashingGot.Add(1) > answersBeforeCrash })
	add("outage", 40*time.Millisecond, func() bool {
		outageBegan.CompareAndSwap(nil, new(time.Now()))
		return time.Since(*outageBegan.Load()) < outageLength
	})
	return mux
}
