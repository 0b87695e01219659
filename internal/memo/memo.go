// Package memo does costly work, such as compiling or parsing, once for all who ask with the same input.
// The work runs under no lock, so only callers with that input wait for it.
package memo

import (
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"sync"
	"weak"

	"k8s.io/utils/lru"
)

// Result is a value or an error. It must not be modified.
type Result[V any] struct {
	Value V
	Err   error

	once sync.Once
}

// Shared remembers a result for as long as somebody holds a pointer to it. The zero value is ready for use.
type Shared[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]weak.Pointer[Result[V]]
}

// Get returns the result for key, which it computes if nobody holds one.
func (s *Shared[K, V]) Get(key K, compute func() (V, error)) *Result[V] {
	result := s.slot(key)
	result.once.Do(func() { result.Value, result.Err = compute() })
	return result
}

func (s *Shared[K, V]) slot(key K) *Result[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if result := s.results[key].Value(); result != nil {
		return result
	}
	if s.results == nil {
		s.results = map[K]weak.Pointer[Result[V]]{}
	}
	result := &Result[V]{}
	s.results[key] = weak.Make(result)
	runtime.AddCleanup(result, s.forget, key)
	return result
}

func (s *Shared[K, V]) forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.results[key].Value() == nil {
		delete(s.results, key)
	}
}

// Verdicts remembers how the most recently used inputs fared in a check. It keeps only a digest of each input.
type Verdicts struct {
	// mu makes a lookup and the addition that follows it one step.
	mu     sync.Mutex
	recent *lru.Cache
}

// NewVerdicts remembers up to size inputs.
func NewVerdicts(size int) *Verdicts { return &Verdicts{recent: lru.New(size)} }

// Check returns what check returns, or what it returned earlier for the same input.
func (v *Verdicts) Check(check func() error, input ...[]byte) error {
	hash := sha256.New()
	for _, part := range input {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write(part)
	}
	verdict := v.slot([sha256.Size]byte(hash.Sum(nil)))
	verdict.once.Do(func() { verdict.Err = check() })
	return verdict.Err
}

func (v *Verdicts) slot(digest [sha256.Size]byte) *Result[struct{}] {
	v.mu.Lock()
	defer v.mu.Unlock()
	if verdict, ok := v.recent.Get(digest); ok {
		return verdict.(*Result[struct{}])
	}
	verdict := &Result[struct{}]{}
	v.recent.Add(digest, verdict)
	return verdict
}
