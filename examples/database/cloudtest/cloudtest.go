// Package cloudtest is the cloud of the database operator, in memory.
package cloudtest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Database is what the cloud has for one ID.
type Database struct {
	Size  string
	Users []string // Sorted.
}

// Cloud is an http.Handler. An operation takes Duration, and the size "invalid" is refused.
type Cloud struct {
	Now      func() time.Time
	Duration time.Duration
	// Fails says whether the next operation is to fail.
	Fails func() bool

	mutex      sync.Mutex
	mux        *http.ServeMux
	databases  map[string]*database
	operations map[string]*operation
	byKey      map[string]*operation
}

type database struct {
	owner, size string
	users       map[string]bool
	running     *operation
}

type operation struct {
	ID        string `json:"id"`
	Operation string `json:"operation"`
	State     string `json:"state"`
	size      string
	creates   bool
	fails     bool
	ends      time.Time
}

// New returns an empty cloud whose operations succeed.
func New(now func() time.Time, duration time.Duration) *Cloud {
	c := &Cloud{
		Now: now, Duration: duration, Fails: func() bool { return false }, mux: http.NewServeMux(),
		databases: map[string]*database{}, operations: map[string]*operation{}, byKey: map[string]*operation{},
	}
	for pattern, handle := range map[string]func(*http.Request, *database) (int, *operation){
		"POST /databases": c.start, "PUT /databases/{id}": c.start, "DELETE /databases/{id}": c.delete, "GET /operations/{operation}": c.poll,
		"PUT /databases/{id}/users/{user}": setUser, "DELETE /databases/{id}/users/{user}": setUser,
	} {
		c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, op := http.StatusNotFound, (*operation)(nil)
			if db := c.databases[r.PathValue("id")]; db != nil || r.PathValue("id") == "" {
				status, op = handle(r, db)
			}
			if w.WriteHeader(status); op != nil {
				_ = json.NewEncoder(w).Encode(op)
			}
		})
	}
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.endOperations()
	c.mux.ServeHTTP(w, r)
}

// Databases returns all that exist or are being created, by owner.
func (c *Cloud) Databases() map[string][]Database {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.endOperations()
	all := map[string][]Database{}
	for _, db := range c.databases {
		all[db.owner] = append(all[db.owner], Database{db.size, slices.Sorted(maps.Keys(db.users))})
	}
	return all
}

func (c *Cloud) endOperations() {
	for id, db := range c.databases {
		op := db.running
		if op == nil || c.Now().Before(op.ends) {
			continue
		}
		if db.running, op.State = nil, "Failed"; !op.fails {
			db.size, op.State = op.size, "Succeeded"
		} else if op.creates {
			delete(c.databases, id)
		}
	}
}

func (c *Cloud) start(r *http.Request, db *database) (int, *operation) {
	var body struct{ Owner, Size string }
	key := r.Header.Get("Idempotency-Key")
	switch {
	case c.byKey[key] != nil:
		return http.StatusAccepted, c.byKey[key]
	case json.NewDecoder(r.Body).Decode(&body) != nil, key == "", body.Size == "invalid":
		return http.StatusBadRequest, nil
	case db != nil && db.running != nil:
		return http.StatusConflict, nil
	}
	number := strconv.Itoa(len(c.operations) + 1)
	op := &operation{
		ID: r.PathValue("id"), Operation: "op-" + number, State: "Running",
		size: body.Size, creates: db == nil, fails: c.Fails(), ends: c.Now().Add(c.Duration),
	}
	if op.creates {
		op.ID, db = "db-"+number, &database{owner: body.Owner, users: map[string]bool{}}
		c.databases[op.ID] = db
	}
	db.running, c.operations[op.Operation], c.byKey[key] = op, op, op
	return http.StatusAccepted, op
}

func (c *Cloud) poll(r *http.Request, _ *database) (int, *operation) {
	if op := c.operations[r.PathValue("operation")]; op != nil {
		return http.StatusOK, op
	}
	return http.StatusNotFound, nil
}

func (c *Cloud) delete(r *http.Request, db *database) (int, *operation) {
	if db.running != nil {
		return http.StatusConflict, nil
	}
	delete(c.databases, r.PathValue("id"))
	return http.StatusOK, nil
}

func setUser(r *http.Request, db *database) (int, *operation) { //nolint:unparam // It has the shape of the other handlers.
	if db.users[r.PathValue("user")] = true; r.Method == http.MethodDelete {
		delete(db.users, r.PathValue("user"))
	}
	return http.StatusOK, nil
}
