// Package metrics turns what a reconciler observes into Prometheus metrics.
// Package ctrlruntime sets it up by itself; with client-go, add [NewObserver]'s
// result to the reconciler's Observers.
//
// All metrics have the labels controller and kind. No label grows with the number
// of objects, or of the keys of an Each.
//
//	headway_objects{verdict}
//	headway_oldest_reconciling_seconds
//	headway_step_attempts_total{step,outcome}
//	headway_step_duration_seconds{step}
//	headway_time_to_ready_seconds
//	headway_saves_total{result}
package metrics

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway/progress"
	"github.com/headway/headway/reconciler"
)

// NewObserver registers the metrics of one reconciler, and returns the observer that
// feeds them. Reconcilers of the same controller and kind, as for several clusters, add up.
// One that meets an earlier one's objects replaces it, and the counters start over.
func NewObserver(registry prometheus.Registerer, controller string, kind schema.GroupKind) (reconciler.Observer, error) {
	m := newSet(prometheus.Labels{"controller": controller, "kind": kind.String()})
	err := registry.Register(m)
	if earlier := (prometheus.AlreadyRegisteredError{}); errors.As(err, &earlier) {
		if shared, ok := earlier.ExistingCollector.(*set); ok {
			m, err = shared, nil
		}
	}
	if err != nil {
		return reconciler.Observer{}, fmt.Errorf("registering metrics: %w", err)
	}
	f := &feed{m, m.census.join()}
	runtime.AddCleanup(f, m.census.leave, f.number)
	return reconciler.Observer{Step: m.step, Transition: f.transition, Save: m.save}, nil
}

// set is the metrics of one controller and kind.
type set struct {
	census          census
	objects, oldest *prometheus.Desc
	attempts, saves *prometheus.CounterVec
	duration        *prometheus.HistogramVec
	toReady         *prometheus.HistogramVec
}

func newSet(labels prometheus.Labels) *set {
	counter := func(name, help string, variable ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}, variable)
	}
	histogram := func(name, help string, variable ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.005, 4, 11) // Up to 87 minutes.
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets}, variable)
	}
	return &set{
		census:   census{objects: map[identity]entry{}},
		objects:  prometheus.NewDesc("headway_objects", "Objects by verdict.", []string{"verdict"}, labels),
		oldest:   prometheus.NewDesc("headway_oldest_reconciling_seconds", "The longest that any reconciling object has not been ready.", nil, labels),
		attempts: counter("headway_step_attempts_total", "Attempts by step and by the state they left it in.", "step", "outcome"),
		saves:    counter("headway_saves_total", "Tries at writing, by result.", "result"),
		duration: histogram("headway_step_duration_seconds", "How long attempts ran.", "step"),
		toReady:  histogram("headway_time_to_ready_seconds", "Time from first seeing a generation to its being ready."),
	}
}

func (m *set) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{m.attempts.MetricVec, m.saves.MetricVec, m.duration.MetricVec, m.toReady.MetricVec}
}

func (m *set) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- m.objects
	descriptions <- m.oldest
	for _, vector := range m.vectors() {
		vector.Describe(descriptions)
	}
}

func (m *set) Collect(metrics chan<- prometheus.Metric) {
	byState, oldest := m.census.count()
	for state := reconciler.Ready; state <= reconciler.Paused; state++ {
		metrics <- prometheus.MustNewConstMetric(m.objects, prometheus.GaugeValue, float64(byState[state]), state.String())
	}
	metrics <- prometheus.MustNewConstMetric(m.oldest, prometheus.GaugeValue, oldest.Seconds())
	m.toReady.WithLabelValues() // Zero, not absent.
	for _, vector := range m.vectors() {
		vector.Collect(metrics)
	}
}

func (m *set) step(_ context.Context, _ progress.Object, r progress.Report) {
	if !r.Retired {
		m.attempts.WithLabelValues(r.Label, string(r.State)).Inc()
		m.duration.WithLabelValues(r.Label).Observe(r.Duration.Seconds())
	}
}

func (m *set) save(_ context.Context, _ progress.Object, result reconciler.SaveResult) {
	m.saves.WithLabelValues(string(result)).Inc()
}

// feed is one reconciler's part in a set. It lives as long as the reconciler does.
type feed struct {
	*set
	number int
}

func (f *feed) transition(_ context.Context, obj progress.Object, v reconciler.Transition) {
	if replaced := f.census.move(f.number, obj, v); replaced != 0 {
		f.census.leave(replaced)
		for _, vector := range f.vectors() {
			vector.Reset()
		}
	}
	if v.FirstReady {
		f.toReady.WithLabelValues().Observe(v.Took.Seconds())
	}
}
