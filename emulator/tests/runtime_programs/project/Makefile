test: app
	./app

app: main.cu shifted.cu
	nvcc -arch=native -rdc=true $^ -o $@
