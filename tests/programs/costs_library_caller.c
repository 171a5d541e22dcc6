void transform(void);

int main(void) {
    transform();
    return 0;
}
