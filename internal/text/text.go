// Package text makes arbitrary text fit the fields of the Kubernetes API.
package text

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Cut returns s as valid UTF-8 of at most limit bytes. A cut falls on a rune
// boundary and is shown by an ellipsis, so limit must be at least 3.
func Cut(s string, limit int) string {
	if !utf8.ValidString(s) { // Several times faster than the repair.
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	if len(s) <= limit {
		return s
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// Line is Cut for error text, which ends up in table columns and log lines:
// line breaks become "; " and other control characters become spaces.
// It reads little more of a long text than it keeps.
func Line(s string, limit int) string {
	for read := 4 * limit; read < len(s); read *= 4 {
		if start := oneLine(s[:read]); len(start) > 2*limit {
			return Cut(start, limit)
		}
	}
	return Cut(oneLine(s), limit)
}

func oneLine(s string) string {
	s = strings.TrimSpace(s)
	if strings.ContainsFunc(s, unicode.IsControl) {
		lines := strings.FieldsFunc(s, func(r rune) bool { return r == '\n' || r == '\r' })
		s = strings.TrimSpace(strings.Map(blankControl, strings.Join(lines, "; ")))
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func blankControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// MaxReason is the longest reason that both a condition and an event accept.
const MaxReason = 128

// Reason returns s as a condition reason of at most limit bytes. A valid reason
// is kept; in any other the words are joined in CamelCase. The fallback stands
// in when s holds no ASCII letter.
func Reason(s string, limit int, fallback string) string {
	if len(s) <= limit && validReason(s) {
		return s
	}
	var b strings.Builder
	upper := true
	for i := 0; i < len(s) && b.Len() < limit; i++ {
		switch c := s[i]; {
		case isLetter(c) && upper:
			b.WriteByte(c &^ ('a' - 'A'))
			upper = false
		case isLetter(c), isDigit(c) && b.Len() > 0:
			b.WriteByte(c)
		default:
			upper = true
		}
	}
	if b.Len() == 0 {
		return fallback
	}
	return b.String()
}

func validReason(s string) bool {
	for i := range len(s) {
		c := s[i]
		inner := i > 0 && (isDigit(c) || c == '_' || i < len(s)-1 && (c == ',' || c == ':'))
		if !isLetter(c) && !inner {
			return false
		}
	}
	return s != ""
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// DigestLen is the length of what Digest returns.
const DigestLen = 24

// Digest returns the first 96 bits of data's SHA-256, in hex. Digests are
// stored, so this function is part of the record format.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	var out [DigestLen]byte
	hex.Encode(out[:], sum[:DigestLen/2])
	return string(out[:])
}

// KeyedDigest is a digest that only someone who has the key can compute.
func KeyedDigest(key, data []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:DigestLen/2])
}

// Shorten returns the ASCII string s if it has at most limit bytes, and
// otherwise its start followed by a digest, so that distinct names stay distinct.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:limit-DigestLen-1] + "-" + Digest([]byte(s))
}
