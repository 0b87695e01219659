// Package crypt has the keys of an encrypted store, and applies the standard library's AES-256-GCM, HKDF and HMAC with them.
//
// A key file wraps the store keys, of which each rotation adds one. A store key wraps data keys, and a data key
// encrypts one tenant's rows. The first store key also blinds the hashes by which tags and idempotency keys are found.
package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync/atomic"
)

const keySize = 32

// ErrDamaged is the error of a value that does not decrypt.
var ErrDamaged = errors.New("an encrypted row is damaged, or has been copied from another row")

var errUnknownStoreKey = errors.New("a row is encrypted under a key that this process has not loaded")

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // It never fails.
	return b
}

// withRandomNonces returns a cipher that puts a nonce before each value. AES and GCM refuse only other sizes of key.
func withRandomNonces(key []byte) cipher.AEAD {
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// StoreKeyID is random, so that a restored database cannot give a known id to another key.
type StoreKeyID [8]byte

// StoreKey is one generation of a store's keys.
type StoreKey struct {
	ID StoreKeyID

	secret, blinding []byte
	dataKeys         cipher.AEAD
}

// NewStoreKey returns a random key.
func NewStoreKey() *StoreKey {
	return storeKeyOf(StoreKeyID(random(len(StoreKeyID{}))), random(keySize))
}

func storeKeyOf(id StoreKeyID, secret []byte) *StoreKey {
	return &StoreKey{ID: id, secret: secret, blinding: derive(secret, "blinding"), dataKeys: withRandomNonces(derive(secret, "data keys"))}
}

func derive(secret []byte, use string) []byte {
	key, _ := hkdf.Expand(sha256.New, secret, use, keySize) // It refuses only other sizes.
	return key
}

// seal returns the key's id and then the encrypted value.
func (k *StoreKey) seal(aead cipher.AEAD, value, identity []byte) []byte {
	sealed := append(make([]byte, 0, len(k.ID)+len(value)+aead.Overhead()), k.ID[:]...)
	return aead.Seal(sealed, nil, value, identity)
}

// saltSize is the length of the random bytes that end a sealed text, and from which its key is derived.
const saltSize = 12

// textCipher spreads texts over many keys. An endpoint's errors are sealed again at each write of its row, so a busy
// store would pass GCM's limit of 2^32 random nonces for one key within weeks.
func (k *StoreKey) textCipher(salt []byte) cipher.AEAD {
	return withRandomNonces(derive(k.secret, "texts "+string(salt)))
}

// SealText encrypts a value that belongs to no data key.
func (k *StoreKey) SealText(text, identity []byte) []byte {
	salt := random(saltSize)
	return append(k.seal(k.textCipher(salt), text, identity), salt...)
}

// Keys is what a process holds of a store's keys. It is safe for concurrent use, once Set has been called.
type Keys struct {
	current atomic.Pointer[keySet]
	cache   dataKeyCache
}

type keySet struct {
	all     []*StoreKey
	sealing *StoreKey
}

// Set replaces the store keys, which are given oldest first. sealing is the one for new rows, or nil to leave those plain.
func (k *Keys) Set(all []*StoreKey, sealing *StoreKey) { k.current.Store(&keySet{all, sealing}) }

// Sealing returns the key for new rows, or nil if they are to be plain. k may be nil.
func (k *Keys) Sealing() *StoreKey {
	if k == nil {
		return nil
	}
	return k.current.Load().sealing
}

// Find returns nil for a store key that is not held. k may be nil.
func (k *Keys) Find(id StoreKeyID) *StoreKey {
	if k == nil {
		return nil
	}
	for _, key := range k.current.Load().all {
		if key.ID == id {
			return key
		}
	}
	return nil
}

func (k *Keys) open(sealed, identity []byte, use func(*StoreKey) cipher.AEAD) ([]byte, error) {
	const idSize = len(StoreKeyID{})
	if len(sealed) < idSize {
		return nil, ErrDamaged
	}
	key := k.Find(StoreKeyID(sealed))
	if key == nil {
		return nil, errUnknownStoreKey
	}
	return opened(use(key).Open(nil, nil, sealed[idSize:], identity))
}

func opened(value []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, ErrDamaged
	}
	return value, nil
}

// OpenText is the inverse of SealText.
func (k *Keys) OpenText(sealed, identity []byte) ([]byte, error) {
	end := len(sealed) - saltSize
	if end < 0 {
		return nil, ErrDamaged
	}
	return k.open(sealed[:end], identity, func(key *StoreKey) cipher.AEAD { return key.textCipher(sealed[end:]) })
}

// Blind maps a hash of some kind to one that nobody can work out without the keys. A rotation does not change the result.
func (k *Keys) Blind(kind byte, hash int64) int64 {
	mac := hmac.New(sha256.New, k.current.Load().all[0].blinding)
	buffer := binary.BigEndian.AppendUint64(append(make([]byte, 0, sha256.Size), kind), uint64(hash))
	mac.Write(buffer)
	return int64(binary.BigEndian.Uint64(mac.Sum(buffer[:0])) >> 1)
}
