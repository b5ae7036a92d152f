package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnEncryptedKeyIsRefusedAsEncrypted(t *testing.T) {
	plain := must(NewKey())
	key, template := must(ParseKey(plain)), &x509.Certificate{}
	encode := func(kind string, headers map[string]string, body []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Headers: headers, Bytes: body}))
	}
	cert := encode("CERTIFICATE", nil, must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))
	if _, _, err := (Bundle{CA: cert, Cert: cert, Key: plain}).Config(); err != nil {
		t.Fatalf("a plain key is refused: %v", err)
	}

	ciphertext := []byte(rand.Text())
	legacy := map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-256-CBC,00112233445566778899AABBCCDDEEFF"}
	for form, text := range map[string]string{
		"PKCS#8":               encode("ENCRYPTED PRIVATE KEY", nil, ciphertext),
		"legacy EC":            encode("EC PRIVATE KEY", legacy, ciphertext),
		"legacy RSA":           encode("RSA PRIVATE KEY", legacy, ciphertext),
		"after a certificate":  cert + encode("ENCRYPTED PRIVATE KEY", nil, ciphertext),
		"after its parameters": encode("EC PARAMETERS", nil, nil) + encode("EC PRIVATE KEY", legacy, ciphertext),
	} {
		_, parseErr := ParseKey(text)
		_, _, configErr := Bundle{CA: cert, Cert: cert, Key: text}.Config()
		for reader, err := range map[string]error{"ParseKey": parseErr, "Config": configErr} {
			if err == nil || !strings.Contains(err.Error(), "is encrypted") {
				t.Errorf("%s, %s: %v", form, reader, err)
			}
		}
	}
}
