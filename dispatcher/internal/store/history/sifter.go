package history

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

// payloadsPerChunk take a small fraction of a millisecond to search.
const payloadsPerChunk = 32

// sifter searches the payloads of one turn. Decompressing them takes four times as long as reading them, so
// an assistant goroutine begins while the rows arrive. It gives way to all other work before each chunk.
type sifter struct {
	own, assistant chunkSearcher
	filling        []schema.StoredPayload
	chunks         chan []schema.StoredPayload
	assisting      sync.WaitGroup
	// hasFound is set soon after a payload has been found to hold the text.
	hasFound atomic.Bool
}

// newSifter lets up to backlog payloads wait for the assistant. The caller must call finish.
func newSifter(text *rawjson.Finder, backlog int) *sifter {
	s := &sifter{
		own: chunkSearcher{text: text}, assistant: chunkSearcher{text: text.Clone()},
		chunks: make(chan []schema.StoredPayload, backlog/payloadsPerChunk),
	}
	s.assisting.Go(func() {
		for chunk := range s.chunks {
			s.search(&s.assistant, chunk)
			runtime.Gosched()
		}
	})
	return s
}

func (s *sifter) add(p schema.StoredPayload) {
	if s.filling == nil {
		s.filling = make([]schema.StoredPayload, 0, payloadsPerChunk)
	}
	s.filling = append(s.filling, p)
	if len(s.filling) < payloadsPerChunk {
		return
	}
	select {
	case s.chunks <- s.filling:
	default:
		s.search(&s.own, s.filling)
	}
	s.filling = nil
}

// finish returns, in no particular order, the positions of the payloads that hold the text.
func (s *sifter) finish() ([]int64, error) {
	close(s.chunks)
	s.search(&s.own, s.filling)
	for chunk := range s.chunks {
		s.search(&s.own, chunk)
	}
	s.assisting.Wait()
	return append(s.own.found, s.assistant.found...), cmp.Or(s.own.err, s.assistant.err)
}

// chunkSearcher is one goroutine's part of a sifter.
type chunkSearcher struct {
	text   *rawjson.Finder
	buffer []byte
	found  []int64
	err    error
}

func (s *sifter) search(c *chunkSearcher, chunk []schema.StoredPayload) {
	for i := 0; i < len(chunk) && c.err == nil; i++ {
		c.buffer, c.err = chunk[i].Decode(c.buffer)
		if c.err == nil && c.text.In(c.buffer) {
			c.found = append(c.found, chunk[i].Position)
			s.hasFound.Store(true)
		}
	}
}
