package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log"
	"net/http"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

// hostsRelayRequests is how many requests the relay has in flight to servers that take their time, as a dispatcher has.
const hostsRelayRequests = 2048

// serveRelay is the ceiling for the job on this machine: it acknowledges a request, then signs and
// forwards its body, and stores nothing.
func serveRelay(address string, requests int, urlOf func(event []byte) string) error {
	queue := make(chan []byte, 4096)
	for range requests {
		go func() {
			for body := range queue {
				if err := forward(urlOf(body), body); err != nil {
					log.Print(err)
				}
			}
		}()
	}
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, err := io.ReadAll(req.Body); err == nil && len(body) > 0 {
			queue <- body
		}
		w.WriteHeader(http.StatusAccepted)
	}))
}

func tenantOf(event []byte) string {
	_, rest, _ := bytes.Cut(event, []byte(`"tenant":"`))
	tenant, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(tenant)
}

func forward(url string, body []byte) error {
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte("relay"))
	mac.Write(body)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Signature": {hex.EncodeToString(mac.Sum(nil))}}
	return apicall.Exchange(req, io.Discard)
}
