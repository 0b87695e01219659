package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net/http"
)

// serveRelay is the ceiling for the job on this machine: it acknowledges a request, then signs and
// forwards its body, and stores nothing.
func serveRelay(address, sinkURL string) error {
	queue := make(chan []byte, 4096)
	client := newClient()
	for range clients {
		go func() {
			for body := range queue {
				mac := hmac.New(sha256.New, []byte("relay"))
				mac.Write(body)
				header := http.Header{"Content-Type": {"application/json"}, "Signature": {hex.EncodeToString(mac.Sum(nil))}}
				if err := exchange(client, http.MethodPost, sinkURL, header, body, io.Discard); err != nil {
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

func newClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients, DisableCompression: true}}
}

// exchange makes one request, and copies the body of a 2xx reply to out.
func exchange(client *http.Client, method, url string, header http.Header, body []byte, out io.Writer) error {
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, text)
	}
	_, err = io.Copy(out, resp.Body)
	return err
}
