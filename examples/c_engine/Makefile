# `make` trains a tree on the example loans, compiles it into the engine, and runs it.
# `make MODEL=credit_fast.c` links the tuned file instead.
MODEL = credit.c
CFLAGS = -std=c99 -O2 -Wall -Wextra

run: out/credit.h
	$(CC) $(CFLAGS) -Iout -o out/engine engine.c out/$(MODEL) -lm
	out/engine ../loans.csv

out/credit.h: ../loans.csv ../policy.toml
	tree2code build ../loans.csv --target defaulted --max-rules 6 --policy ../policy.toml --name credit --to c,c-fast -o out

clean:
	rm -rf out

.PHONY: run clean
