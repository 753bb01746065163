package controller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headway/headway/retry"
)

// Cloud is a client of the cloud's HTTP API.
type Cloud struct {
	base   string
	client *http.Client
}

// NewCloud returns a client for the API at the URL. A nil transport is the default one.
func NewCloud(rawURL string, transport http.RoundTripper) (*Cloud, error) {
	rawURL = strings.TrimRight(strings.TrimSpace(rawURL), "/")
	if u, err := url.Parse(rawURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the cloud's URL must be like http://host:port")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // A redirect would turn a POST into a GET.
	return &Cloud{rawURL, &http.Client{Transport: transport, Timeout: 30 * time.Second, CheckRedirect: stay}}, nil
}

// Ticket is the cloud's answer to the start of an operation.
type Ticket struct {
	ID        string `json:"id"`
	Operation string `json:"operation"`
	// PollAt is set if the cloud has asked not to be polled sooner.
	PollAt time.Time `json:"pollAt,omitzero"`
}

// Create starts to create a database.
func (c *Cloud) Create(ctx context.Context, key, owner, size string) (Ticket, error) {
	return c.start(ctx, request{http.MethodPost, "/databases", key, map[string]string{"owner": owner, "size": size}})
}

// Resize starts to resize a database.
func (c *Cloud) Resize(ctx context.Context, key, id, size string) (Ticket, error) {
	return c.start(ctx, request{http.MethodPut, "/databases/" + segment(id), key, map[string]string{"size": size}})
}

func (c *Cloud) start(ctx context.Context, r request) (t Ticket, err error) {
	delay, err := c.do(ctx, r, &t)
	if err == nil && (t.ID == "" || t.Operation == "") {
		err = errors.New("the cloud's answer names no database or no operation")
	}
	if delay > 0 {
		t.PollAt = time.Now().Add(delay)
	}
	return t, err
}

// Poll says whether an operation has ended, and how.
func (c *Cloud) Poll(ctx context.Context, t Ticket) (ended bool, err error) {
	var op struct{ State, Message string }
	delay := time.Until(t.PollAt)
	if delay <= 0 {
		delay, err = c.do(ctx, request{method: http.MethodGet, path: "/operations/" + segment(t.Operation)}, &op)
	}
	switch {
	case err != nil:
		return false, err
	case op.State == "Succeeded":
		return true, nil
	case op.State == "Failed":
		return true, retry.Transient(errors.New(cmp.Or(op.Message, "the operation failed")), retry.Reason("OperationFailed"), retry.After(delay))
	}
	return false, retry.Waiting(errors.New("the cloud is at work"), retry.Reason("Provisioning"), retry.After(delay))
}

// Delete deletes a database with its users.
func (c *Cloud) Delete(ctx context.Context, id string) error {
	_, err := c.do(ctx, request{method: http.MethodDelete, path: "/databases/" + segment(id)}, nil)
	return err
}

// AddUser adds a user to a database.
func (c *Cloud) AddUser(ctx context.Context, id, user string) error {
	return c.user(ctx, http.MethodPut, id, user)
}

// RemoveUser removes a user from a database.
func (c *Cloud) RemoveUser(ctx context.Context, id, user string) error {
	return c.user(ctx, http.MethodDelete, id, user)
}

func (c *Cloud) user(ctx context.Context, method, id, user string) error {
	_, err := c.do(ctx, request{method: method, path: "/databases/" + segment(id) + "/users/" + segment(user)}, nil)
	return err
}

// segment also escapes "." and "..", which a server would resolve.
func segment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

type request struct {
	method, path, key string
	body              map[string]string
}

// do makes one call, and marks its error with what the answer means. The delay is any Retry-After.
func (c *Cloud) do(ctx context.Context, r request, answer any) (delay time.Duration, err error) {
	var body []byte
	if r.body != nil {
		body, _ = json.Marshal(r.body) // Strings always encode.
	}
	call, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if call.Header.Set("Content-Type", "application/json"); r.key != "" {
		call.Header.Set("Idempotency-Key", r.key)
	}
	response, err := c.client.Do(call)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close() //nolint:errcheck // Nothing was written.
	if body, err = io.ReadAll(io.LimitReader(response.Body, 64<<10)); err != nil {
		return 0, fmt.Errorf("reading the cloud's answer: %w", err)
	}

	delay, _ = time.ParseDuration(response.Header.Get("Retry-After") + "s")
	if date, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		delay = time.Until(date)
	}
	refusal := errors.New(cmp.Or(strings.TrimSpace(string(body)), response.Status))
	switch status := response.StatusCode; {
	case status/100 == 2 && answer != nil:
		return delay, json.Unmarshal(body, answer)
	case status/100 == 2, status == http.StatusNotFound && r.method == http.MethodDelete:
		return delay, nil
	case status == http.StatusBadRequest:
		return 0, retry.Terminal(refusal, retry.Reason("Rejected"))
	}
	return 0, retry.Transient(refusal, retry.Reason("CloudError"), retry.After(delay))
}
