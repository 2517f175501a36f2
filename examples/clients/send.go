// Usage: go run send.go URL BODY...
package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	mathrand "math/rand"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"
)

const attempts = 8

var client = &http.Client{Timeout: 30 * time.Second}

type event struct {
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// send returns millrace's answer once it has taken the events.
func send(url string, events []event) (string, error) {
	body, err := json.Marshal(events)
	if err != nil {
		return "", err
	}
	key := rand.Text()
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return "", err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Idempotency-Key", key)

		pause, mayRetry := 250*time.Millisecond<<attempt, true
		response, err := client.Do(request)
		if err == nil {
			answer, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return string(answer), nil
			}
			err = fmt.Errorf("%d: %s", response.StatusCode, answer)
			mayRetry = response.StatusCode >= 500 || slices.Contains([]int{408, 422, 429}, response.StatusCode)
			if seconds, invalid := strconv.Atoi(response.Header.Get("Retry-After")); invalid == nil {
				pause = time.Duration(seconds) * time.Second
			}
		}
		if !mayRetry || attempt == attempts {
			return "", fmt.Errorf("millrace did not confirm the events: %w", err)
		}
		time.Sleep(pause + time.Duration(mathrand.Intn(250))*time.Millisecond)
	}
}

func main() {
	events := []event{}
	for _, body := range os.Args[2:] {
		events = append(events, event{Headers: map[string]string{"app": "demo"}, Body: body})
	}
	answer, err := send(os.Args[1], events)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(answer)
}
