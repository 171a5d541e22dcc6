// Heat spreads through a plate, of which each rank holds a strip and each thread some rows of that. Where the plate
// is hot enough, it also reacts. docs/example.md finds out why this is slow.
//
// Usage: heat [--table]

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { rows = 400, columns = 2000, steps = 300, steps_per_check = 60, table_size = 4096 };
static const double ignition = 0.5;

/// With a row of the neighbour's above and below.
typedef double Strip[rows + 2][columns];

static double rate_table[table_size + 1];

static double reaction_rate(double temperature) {
    return 1e-3 * exp(-2 / temperature) * pow(1 - temperature, 1.5);
}

__attribute__((noinline)) static void exchange_halos(Strip plate, int above, int below) {
    MPI_Sendrecv(plate[1], columns, MPI_DOUBLE, above, 0, plate[rows + 1], columns, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(plate[rows], columns, MPI_DOUBLE, below, 1, plate[0], columns, MPI_DOUBLE, above, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static void diffuse(Strip from, Strip to) {
#pragma omp parallel for
    for (int y = 1; y <= rows; ++y) {
        for (int x = 1; x < columns - 1; ++x) {
            to[y][x] = 0.2 * (from[y][x] + from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
        }
    }
}

__attribute__((noinline)) static void react(Strip plate, int use_table) {
#pragma omp parallel for
    for (int y = 1; y <= rows; ++y) {
        for (int x = 1; x < columns - 1; ++x) {
            const double temperature = plate[y][x];
            if (temperature < ignition) continue;
            plate[y][x] += use_table ? rate_table[(int)(temperature * table_size)] : reaction_rate(temperature);
        }
    }
}

__attribute__((noinline)) static double total_heat(Strip plate) {
    double heat = 0;
    for (int y = 1; y <= rows; ++y) {
        for (int x = 0; x < columns; ++x) heat += plate[y][x];
    }
    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return heat;
}

int main(int argc, char** argv) {
    static Strip plates[2];
    int rank = 0, ranks = 0, threading = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int use_table = argc > 1 && strcmp(argv[1], "--table") == 0;
    for (int i = 1; i <= table_size; ++i) rate_table[i] = reaction_rate((double)i / table_size);
    for (int y = 1; y <= rows; ++y) {
        for (int x = 0; x < columns; ++x) plates[0][y][x] = rank == ranks / 2 && y < rows / 2 ? 0.8 : 0.1;
    }

    double heat = 0;
    for (int step = 1; step <= steps; ++step) {
        exchange_halos(plates[1 - step % 2], rank > 0 ? rank - 1 : MPI_PROC_NULL,
                       rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL);
        diffuse(plates[1 - step % 2], plates[step % 2]);
        react(plates[step % 2], use_table);
        if (step % steps_per_check == 0) heat = total_heat(plates[step % 2]);
    }
    if (rank == 0) printf("total heat %.0f\n", heat);
    MPI_Finalize();
    return 0;
}
