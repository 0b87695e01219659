package crypt

import (
	"bytes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxFileSize is far more than a key takes in any encoding.
const maxFileSize = 1024

// File is the key in one of the administrator's files.
type File struct {
	Name string
	aead cipher.AEAD
}

// ReadFiles returns a directory's keys, at least one, sorted by name. It passes over directories and hidden
// files, of which a mounted Secret has several, and follows links.
func ReadFiles(dir string) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			continue
		}
		key, err := readKey(path)
		if err != nil {
			return nil, fmt.Errorf("the key file %q: %w", entry.Name(), err)
		}
		files = append(files, File{Name: strings.ToValidUTF8(entry.Name(), "?"), aead: withRandomNonces(key)})
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no key file; make one with: openssl rand -base64 32", dir)
	}
	return files, nil
}

func readKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return nil, err
	}
	return decodeKey(content)
}

// decodeKey takes either alphabet of base64, with or without padding. Its errors quote nothing of the content.
func decodeKey(content []byte) ([]byte, error) {
	const remedy = "a key is 32 random bytes in base64, as from: openssl rand -base64 32"
	content = bytes.TrimPrefix(content, []byte("\xef\xbb\xbf"))
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		// Windows PowerShell writes UTF-16.
		content = bytes.ReplaceAll(content[2:], []byte{0}, nil)
	}
	text := strings.Join(strings.Fields(string(content)), "")
	key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=")))
	_, notHex := hex.DecodeString(text)
	switch {
	case text == "":
		return nil, errors.New("it is empty; " + remedy)
	case notHex == nil && len(text) == 2*keySize:
		return nil, errors.New("it is hexadecimal; " + remedy)
	case err != nil:
		return nil, errors.New("it is not base64; " + remedy)
	case len(key) != keySize:
		return nil, fmt.Errorf("it holds %d bytes; %s", len(key), remedy)
	}
	return key, nil
}

// Wrap encrypts a store key.
func (f *File) Wrap(k *StoreKey) []byte { return f.aead.Seal(nil, nil, k.secret, k.ID[:]) }

// Unwrap returns nil unless this file's key has wrapped the store key.
func (f *File) Unwrap(id StoreKeyID, wrapped []byte) *StoreKey {
	secret, err := f.aead.Open(nil, nil, wrapped, id[:])
	if err != nil {
		return nil
	}
	return storeKeyOf(id, secret)
}
