CFLAGS += -Wall -Wextra

notes: notes.c

clean:
	rm -f notes

.PHONY: clean
