// Package keystore opens an encrypted Ethereum key file, as geth, clef and
// "cast wallet" write them, as a signer. It is apart from package signing so that
// programs without such a file do not link go-ethereum's account code.
package keystore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	geth "github.com/ethereum/go-ethereum/accounts/keystore"

	"github.com/bridle-go/bridle/signing"
)

// ErrPassword means that the password is wrong, or the encrypted key is damaged.
var ErrPassword = errors.New("wrong password, or a damaged key file")

// Each limit is at least four times what geth's strongest setting needs.
const (
	maxFileSize   = 64 << 10
	maxScryptWork = 1 << 23 // n × r × p, which also bounds memory to 1 GiB
	maxIterations = 10_000_000
	maxKeyLength  = 128
)

// Open reads and decrypts the key file at path. See [Decrypt]. A path that does not
// open is not quoted, since it may be a key.
func Open(path, password string) (*signing.Key, error) {
	file, err := os.Open(path)
	if err != nil {
		if _, notKey := signing.ParseKey(path); notKey == nil {
			return nil, errors.New("the key file's path is a private key; read that with signing.ParseKey")
		}
		// A path that does not open may be a key in quotes, or with a typo.
		return nil, fmt.Errorf("opening the key file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("key file: %w", err)
	}
	key, err := Decrypt(data, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// Decrypt decrypts the contents of a key file. That is slow by design, and with
// geth's defaults needs 256 MiB. A file over 64 KiB, or one that asks for more
// than four times that work, is refused. Errors quote nothing from the file.
func Decrypt(data []byte, password string) (key *signing.Key, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := check(data); err != nil {
		return nil, err
	}
	// go-ethereum panics on a missing parameter or a short IV.
	defer func() {
		if recover() != nil {
			key, err = nil, errMalformed
		}
	}()
	decrypted, err := geth.DecryptKey(data, password)
	switch {
	case errors.Is(err, geth.ErrDecrypt):
		return nil, ErrPassword
	case err != nil:
		return nil, errMalformed
	}
	return signing.NewKey(decrypted.PrivateKey)
}

var errMalformed = errors.New("key file has a missing, damaged or unsupported encryption parameter")

func check(data []byte) error {
	if len(data) > maxFileSize {
		return errors.New("key file is larger than 64 KiB")
	}
	var file struct {
		Crypto struct{ KDFParams map[string]any }
	}
	if json.Unmarshal(data, &file) != nil || file.Crypto.KDFParams == nil {
		return errors.New(`key file is not JSON with a "crypto" section; for a plain hex key use signing.ParseKey`)
	}
	param := func(name string) float64 {
		value, _ := file.Crypto.KDFParams[name].(float64)
		return max(value, 1)
	}
	if param("n")*param("r")*param("p") > maxScryptWork || param("c") > maxIterations || param("dklen") > maxKeyLength {
		return errors.New("key file asks for too much memory or time to decrypt")
	}
	return nil
}
