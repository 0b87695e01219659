package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"sync"
)

const (
	// DataKeyIDSize is the length of a data key's id.
	DataKeyIDSize = 4
	// HeaderSize is the length of a row's header, which is its data key's id and a random nonce.
	HeaderSize = DataKeyIDSize + 12
	// Overhead is what encrypting adds to a part of a row.
	Overhead = 16
	// maxCachedKeys take about 2 kB each. Unwrapping one again needs no I/O, since each read brings the wrapped key along.
	maxCachedKeys = 4096
)

var errNoDataKey = errors.New("the data key of an encrypted row is not in the store")

// Part is one of the two values that a row may have encrypted. Each part has a key of its own, so both can use the
// row's one nonce, which also ties them to each other.
type Part int

// The parts.
const (
	Details Part = iota
	Payload
)

// DataKey encrypts the rows of one tenant.
type DataKey struct {
	id      [DataKeyIDSize]byte
	wrapped []byte
	parts   [2]cipher.AEAD
}

// NewDataKey returns a random key's id, and the key wrapped.
func (k *StoreKey) NewDataKey() (id, wrapped []byte) {
	id = random(DataKeyIDSize)
	return id, k.seal(k.dataKeys, random(2*keySize), id)
}

// AppendHeader appends a new header. A header must serve for one value of each part at most.
func (k *DataKey) AppendHeader(to []byte) []byte {
	var header [HeaderSize]byte
	copy(header[:], k.id[:])
	_, _ = rand.Read(header[DataKeyIDSize:]) // It never fails.
	return append(to, header[:]...)
}

// Seal appends an encrypted value. identity is what the row must still have when it is read.
func (k *DataKey) Seal(to []byte, part Part, header, value, identity []byte) []byte {
	return k.parts[part].Seal(to, header[DataKeyIDSize:], value, identity)
}

// Open is the inverse of Seal.
func (k *DataKey) Open(to []byte, part Part, header, sealed, identity []byte) ([]byte, error) {
	return opened(k.parts[part].Open(to, header[DataKeyIDSize:], sealed, identity))
}

// DataKey unwraps the key with an id, which may be given as a header. k may be nil, which gives an error.
func (k *Keys) DataKey(id, wrapped []byte) (*DataKey, error) {
	switch {
	case k == nil:
		return nil, errUnknownStoreKey
	case len(wrapped) == 0:
		return nil, errNoDataKey
	}
	if key := k.Cached(id); key != nil && bytes.Equal(key.wrapped, wrapped) {
		return key, nil
	}
	key := &DataKey{id: [DataKeyIDSize]byte(id), wrapped: bytes.Clone(wrapped)}
	secret, err := k.open(wrapped, key.id[:], func(key *StoreKey) cipher.AEAD { return key.dataKeys })
	if err != nil {
		return nil, err
	}
	for part := range key.parts {
		// AES and GCM refuse only other sizes of key.
		block, _ := aes.NewCipher(secret[part*keySize:][:keySize])
		key.parts[part], _ = cipher.NewGCM(block)
	}
	k.cache.add(key)
	return key, nil
}

// Cached returns the key that last had an id, or nil. It may have been destroyed since, so what it decrypts must not be shown.
func (k *Keys) Cached(id []byte) *DataKey {
	k.cache.mu.RLock()
	defer k.cache.mu.RUnlock()
	return k.cache.keys[[DataKeyIDSize]byte(id)]
}

type dataKeyCache struct {
	mu   sync.RWMutex
	keys map[[DataKeyIDSize]byte]*DataKey
}

// add drops an arbitrary key from a cache that is full.
func (c *dataKeyCache) add(key *DataKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil {
		c.keys = map[[DataKeyIDSize]byte]*DataKey{}
	}
	for id := range c.keys {
		if len(c.keys) < maxCachedKeys {
			break
		}
		delete(c.keys, id)
	}
	c.keys[key.id] = key
}
