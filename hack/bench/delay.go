package main

import (
	"bytes"
	"io"
	"net"
	"time"
)

// serveDelay forwards connections to a server that then seems a round trip away. The replies bear
// the whole delay, which takes half of the timers, and so half of their error.
func serveDelay(address, server, roundTrip string) error {
	delay, err := time.ParseDuration(roundTrip)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer client.Close()
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				return
			}
			go func() {
				// However the client ends, closing the other side ends the replies too.
				_, _ = io.Copy(upstream, client)
				_ = upstream.Close()
			}()
			copyLate(client, upstream, delay)
		}()
	}
}

// copyLate writes each piece a delay after it was read. It reads on meanwhile, so delays do not add up.
func copyLate(dst io.Writer, src io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := src.Read(buffer)
			if err != nil {
				return
			}
			pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = dst.Write(p.data) // a client that has gone ends src as well
	}
}
